"""The answer of `kubelapse report`."""

from datetime import UTC

from kubelapse.answers.printout import Printout
from kubelapse.answers.questions import ReportQuestion
from kubelapse.answers.request import Asking
from kubelapse.reports.page import ReportPage


def report(asking: Asking, question: ReportQuestion) -> Printout:
    review = asking.querier.review(asking.only, asking.past_range(question.since, question.until))
    page = ReportPage(review, asking.chosen_zone or UTC)
    return Printout(
        document=page.html(), notes=[" ".join(filter(None, (page.verdict[1], review.history_note)))]
    )

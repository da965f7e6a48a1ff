"""The answer of `kubelapse report`."""

from datetime import UTC

from kubelapse.answers.questions import ReportQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.words import joined
from kubelapse.history.figures.review import review_of
from kubelapse.reports.page import ReportPage


def answer(request: Request, question: ReportQuestion) -> Reply[None]:
    span = request.past_range(question.since, question.until)
    review = review_of(request.reader, request.filter, span, targets=request.targets.configured)
    page = ReportPage(review, request.chosen_zone or UTC)
    return Reply(None, [joined(" ", page.verdict[1], review.history_note)], document=page.html)

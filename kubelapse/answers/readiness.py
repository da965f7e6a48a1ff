"""The answer that `kubelapse wait` asks for again and again."""

from kubelapse.answers.questions import ReadinessQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.history.workloads.images import ExpectedImages, parse_image
from kubelapse.history.workloads.release import Gate, Standing, standing


def answer(request: Request, question: ReadinessQuestion) -> Reply[Standing]:
    began, steady_since = (
        None if text is None else request.past_moment(text)
        for text in (question.began, question.steady_since)
    )
    gate = Gate(
        request.filter,
        question.names,
        question.kind,
        ExpectedImages(list(map(parse_image, question.images))),
        question.soak,
        (began or request.reader.now) if question.fail_fast else None,
        steady_since,
    )
    found = standing(request.reader, gate)
    return Reply(found, found.notes)

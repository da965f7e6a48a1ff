"""A typed answer, and the one way from a question to it and on to a table, JSON or a document."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from importlib import import_module
from typing import Any, Generic, TypeVar

from kubelapse.answers.json_form import as_json
from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import Question
from kubelapse.answers.request import Request
from kubelapse.base.errors import KubelapseError, NoAccessError, UsageError
from kubelapse.history.rows.observed import Answer
from kubelapse.store.errors import StoreError

T = TypeVar("T")


class UnobservedError(KubelapseError):
    """The answer is an empty list, and that is not the same as none."""


@dataclass
class Reply(Generic[T]):
    """The JSON and its schema come from the type of `answer`. The other forms are made when asked for."""

    answer: T
    notes: Sequence[str] = ()
    tables: Callable[[], Iterable[str | Table]] = tuple
    document: Callable[[], str] = str
    # What a table would say in words, if the answer is empty.
    if_none: str = ""
    # Why `--check` would fail.
    failure: str = ""
    # What `--watch` goes by. It changes when the answer does, and not merely with time.
    essence: object = None


def answer_of(kind: type[Question]) -> Callable[[Request, Question], Reply[Any]]:
    """A command loads only its own, to start sooner."""
    function: Callable[[Request, Question], Reply[Any]] = import_module(
        f"kubelapse.answers.{kind.command}"
    ).answer
    return function


def printout_of(request: Request, question: Question) -> Printout:
    reply, output = answer_of(type(question))(request, question), getattr(question, "output", "")
    printout = Printout(
        notes=[note for note in reply.notes if note],
        failure=reply.failure if getattr(question, "check", False) else "",
    )
    if output == "json":
        _refuse_if_unknown(reply.answer, question)
        printout.json = as_json(reply.answer)
    elif output == "table":
        printout.blocks = list(reply.tables())
        printout.notes[:0] = [reply.if_none] if reply.if_none else []
    else:
        printout.document = reply.document()
    printout.digest = blake2b(repr((reply.essence, printout.notes)).encode(), digest_size=8).hexdigest()
    return printout


def _refuse_if_unknown(answer: object, question: Question) -> None:
    """A script would take an empty list for "nothing was wrong"."""
    is_accepted = getattr(question, "partial", False)
    if isinstance(answer, Answer) and not (answer or is_accepted) and answer.observed.has_lost_time:
        raise UnobservedError(
            f"Nothing was found, but that does not mean none. {answer.observed} "
            "For the empty list all the same, give --partial, or partial=true in a URL."
        )


def status_of(error: KubelapseError) -> int:
    """The HTTP status that refuses a question."""
    statuses = {UsageError: 400, NoAccessError: 403, UnobservedError: 409, StoreError: 503}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 404)

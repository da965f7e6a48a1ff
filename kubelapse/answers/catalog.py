"""Finds the answer to a question."""

from collections.abc import Callable
from datetime import tzinfo
from importlib import import_module

from kubelapse.answers.printout import Printout
from kubelapse.answers.questions import Question
from kubelapse.answers.request import Asking
from kubelapse.history.querier import Querier


def answer(name: str, querier: Querier, question: Question, zone: tzinfo | None) -> Printout:
    """Each command's module has a function of its name. A command loads only its own, to start sooner."""
    function: Callable[[Asking, Question], Printout] = getattr(
        import_module(f"kubelapse.answers.{name}"), name
    )
    printout = function(Asking(querier, question, zone), question)
    printout.notes = list(filter(None, printout.notes))
    return printout

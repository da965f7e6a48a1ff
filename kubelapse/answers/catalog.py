"""Finds the answer to a question."""

from collections.abc import Callable
from datetime import tzinfo
from importlib import import_module

from kubelapse.answers.asking import Asking
from kubelapse.history.querier import Querier
from kubelapse.model.printout import Printout
from kubelapse.model.questions import Question


def answer(name: str, querier: Querier, question: Question, zone: tzinfo | None) -> Printout:
    """Each command's module has a function of its name. A command loads only its own, to start sooner."""
    function: Callable[[Asking, Question], Printout] = getattr(
        import_module(f"kubelapse.answers.{name}"), name
    )
    printout = function(Asking(querier, question, zone), question)
    printout.notes = list(filter(None, printout.notes))
    return printout

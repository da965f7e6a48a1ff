"""One thing that is wrong right now. If it lasts, it opens an incident or joins one."""

from typing import NamedTuple

from kubelapse.model.incident import Subject, Type


class Lane(NamedTuple):
    """What must be observed for a signal to be known."""

    dataset: str
    kind: str
    namespace: str


class Signal(NamedTuple):
    type: Type
    # The dataset that it is read from.
    basis: str
    # Signals of one type with the same cause are one incident.
    cause: str
    subject: Subject | None
    labels: str
    what: str
    advice: str = ""
    node: str = ""
    is_critical: bool = False
    # A new best starts the hold again: something that is getting better is not stuck.
    progress: int = 0
    # When it began, if that was before this run of the recorder.
    since: int | None = None

    @property
    def key(self) -> str:
        return f"{self.type} {self.basis} {self.cause}"


def lane_of(basis: str, subject: Subject | None) -> Lane:
    return (
        Lane(basis, subject.kind, subject.namespace) if subject and basis != "nodes" else Lane(basis, "", "")
    )

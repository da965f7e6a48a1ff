"""What keeps kubelapse itself from recording, exporting or notifying. Users see these as "problems"."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from kubelapse.base.patterns import is_pattern
from kubelapse.base.words import joined
from kubelapse.model.records import Scope


class ConditionState(StrEnum):
    OK = "ok"
    FAILING = "failing"
    NOT_PERMITTED = "not permitted"
    POLLING_ONLY = "polling only"
    AT_LIMIT = "at its limit"


class JobKind(StrEnum):
    CONNECTION = "connection"
    DISCOVERY = "discovery"
    # All of one cluster's missing permissions, shown as one.
    ACCESS = "access"
    IDENTITY = "identity"
    CLOCK = "clock"
    WATCHING = "watching"
    EXPORT = "export"
    ROUTE = "route"
    SETTINGS = "settings"
    RETENTION = "retention"
    STORE_SIZE = "store size"


class Job(NamedTuple):
    """A part of kubelapse's work, other than collecting one scope. A schedule and a route have a name."""

    kind: JobKind
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" if self.name else self.kind.value


CONNECTION = Job(JobKind.CONNECTION)


class PolicyRule(NamedTuple):
    """One rule of an RBAC role."""

    group: str
    resources: tuple[str, ...]
    verbs: tuple[str, ...] = ("list", "watch")
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        resources, verbs = ", ".join(self.resources), ", ".join(self.verbs)
        names = f" resourceNames: [{', '.join(self.names)}]," if self.names else ""
        return f'{{apiGroups: ["{self.group}"], resources: [{resources}],{names} verbs: [{verbs}]}}'


def outside(refusal: str, permitted_in: Sequence[str]) -> str:
    """Adds the namespaces that are exempt to the words for a refusal."""
    return f"{refusal} outside {', '.join(permitted_in)}" if permitted_in else refusal


class CollectorCondition(NamedTuple):
    """How one scope or job is doing. The state OK clears the condition that it had before."""

    subject: Scope | Job
    state: ConditionState = ConditionState.OK
    message: str = ""
    # For a missing permission: the rules that would grant it, and the namespaces that do have it.
    needs: tuple[PolicyRule, ...] = ()
    permitted_in: tuple[str, ...] = ()
    # Empty for a job that belongs to no cluster, such as an export.
    cluster: str = ""
    since: int = 0

    @property
    def namespace(self) -> str:
        """Empty unless it is about one."""
        name = self.subject.namespace if isinstance(self.subject, Scope) else ""
        return "" if is_pattern(name) else name

    @property
    def job_kind(self) -> JobKind | None:
        return self.subject.kind if isinstance(self.subject, Job) else None

    def __str__(self) -> str:
        state = self.state if self.job_kind is JobKind.ACCESS else f"{self.subject} is {self.state}"
        return joined(": ", self.cluster, state, self.message)

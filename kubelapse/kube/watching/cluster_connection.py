"""What all of a cluster's reflectors share."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

from kubelapse.base.times import SECOND, Clock
from kubelapse.kube.api import Api
from kubelapse.kube.watching.task import Task
from kubelapse.model.conditions import CONNECTION, CollectorCondition
from kubelapse.model.pipeline.observations import Reported
from kubelapse.model.records import Record, Resource, Scope

# Gives the records of a resource that the recorder holds, by uid. Any thread may look one up.
Known = Callable[[Resource], Mapping[str, Record]]


@dataclass(frozen=True)
class ClusterConnection:
    api: Api
    clock: Clock
    # Raises if the server is no longer the cluster that is being recorded.
    verify: Callable[[], None]
    # Time between polls, in ms.
    interval: int
    watch: bool = True
    once: bool = False
    # Names or shell patterns. Empty for all of them.
    namespaces: tuple[str, ...] = ()
    # The context's namespace: the only one that we know of if we may not list them.
    home_namespace: str = "default"
    # Where the store held objects when this run began. Their kind or namespace may have gone since.
    recorded: Set[Scope] = frozenset()
    known: Known = lambda _: {}

    @property
    def interval_seconds(self) -> float:
        return self.interval / SECOND

    @property
    def poll_valid_for(self) -> int:
        """How long a list counts as observed. It is twice the interval, so a late poll leaves no gap."""
        return 2 * self.interval

    def report(self, task: Task, before: CollectorCondition, condition: CollectorCondition) -> None:
        """For a repeated request. It takes back its own outage, since the watches may have ridden it out."""
        if before.subject == CONNECTION != condition.subject:
            task.emit(Reported(self.clock(), CollectorCondition(CONNECTION)))
        task.emit(Reported(self.clock(), condition))

"""What an incident type consists of. Each file in `rules/` defines one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast, overload

from kubelapse.incidents.signal import Signal
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import F, Record, Resource, V
from kubelapse.model.workload import Workload

# A rule's test. It is given a record, the `Workload` that names the record's object, and the whole cluster.
Test = Callable[[Record[V, F], Workload, ClusterView], Iterable[Signal]]


class Check(NamedTuple):
    """A test that is run on a dataset's record whenever that record changes."""

    dataset: str
    test: Test[object, object]
    # A dataset that the test looks things up in. Every record is checked again when that is listed.
    consults: str = ""
    # The datasets that it looks the record's own uid up in. It is checked again when an entry changes.
    follows: tuple[str, ...] = ()


@overload
def check(
    reads: Resource[V, F], test: Test[V, F], consults: Dataset | None = None, follows: Sequence[Resource] = ()
) -> Check: ...


@overload
def check(
    reads: Dataset[StoredV],
    test: Test[StoredV, object],
    consults: Dataset | None = None,
    follows: Sequence[Resource] = (),
) -> Check: ...


def check(
    reads: Resource | Dataset, test: object, consults: Dataset | None = None, follows: Sequence[Resource] = ()
) -> Check:
    """Makes a Check, and has mypy confirm that the test takes the records that it will be given."""
    others = consults.dataset if consults else "", tuple(resource.dataset for resource in follows)
    return Check(reads.dataset, cast("Test[object, object]", test), *others)


@dataclass(frozen=True)
class Rule:
    # Its name in the settings, in CSV and in metrics.
    type: str
    # The default time, in ms, for which a signal must last.
    hold: int
    # An incident is critical instead if one of its signals says so.
    severity: Severity
    # What is said of its workloads. It may use {nodes}, {on_nodes} and the verbs in `wording.py`.
    predicate: str
    # Its cause in a few words, where no better ones are known.
    brief: str
    # For the table in docs/incidents.md.
    raised_when: str
    one_for_each: str
    checks: tuple[Check, ...]
    # Whether it is enough that a signal is there for most of the hold.
    allows_breaks: bool = False
    # Its signals do not fire while the same record has a firing one of these types, for a cause of its own.
    gives_way_to: tuple[str, ...] = ()
    # Whether progress also ends a signal that is already firing.
    ends_on_progress: bool = False
    # Whether the hold is a window that a deriver has already applied, so that signals fire at once.
    hold_is_window: bool = False
    # Whether a rollout could cause it, so that one at about the same time is worth a mention.
    mentions_rollouts: bool = False
    # Whether it is about missing pods, so that a workload for which it is critical is down.
    is_shortage: bool = False
    # Whether the predicate is said of its nodes, or of the cluster if it has none.
    is_about_place: bool = False
    # Whether it is silent about a node that the signal of some workload's shortage names.
    leaves_nodes_to_workloads: bool = False

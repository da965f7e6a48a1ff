"""The lists on one workload's page, as datasets with a row for each line."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset

_STATE = About("State", "As in pods or placements.")
_REASON = About("Reason", "Likewise. Empty for those that work.")
_PODS = About("Pods", "JSON array of the pods' names.", in_json=list[str])
_NODES = About("Nodes", "JSON array of the nodes' names.", in_json=list[str])


class RolloutStatus(NamedTuple):
    started: A[int | None, About("Started", "Empty if that was not observed.", is_time=True)]
    ended: A[int | None, About("Ended", "Empty while it goes on, or if not observed.", is_time=True)]
    change: A[str, About("Change", "For people to read. The wording may change.")]
    outcome: A[str, About("Outcome", "As in rollouts, but also rolledBack if it finished and was undone.")]
    updated: A[
        int | None, About("Updated", "The pods that got its template. Empty if they were not counted.")
    ]
    wanted: A[int | None, About("Wanted", "The pods that should have.")]


class Reason(NamedTuple):
    state: A[str, _STATE]
    reason: A[str | None, _REASON]
    detail: A[str | None, About("Detail", "Of that reason.")]
    members: A[int, About("Members", "How many of a DaemonSet's nodes, or of another workload's replicas.")]
    restarted: A[bool, About("Restarted", "Whether these pods have restarted.")]
    pods: A[str, _PODS]
    nodes: A[str, _NODES]


class PastReason(NamedTuple):
    state: A[str, _STATE]
    reason: A[str | None, _REASON]
    detail: A[str | None, About("Detail", "The commonest.")]
    pods: A[str, _PODS]
    nodes: A[str, _NODES]
    first: A[int, About("First seen", "Never before the range.", is_time=True)]
    last: A[int | None, About("Last seen", "Empty if some pod still had it at the end.", is_time=True)]
    minutes: A[float, About("Minutes", "For how long any pod had it.")]


ROLLOUT_STATUSES = Dataset(
    "rollout_statuses", "One workload's rollouts and how each turned out, latest first.", RolloutStatus
)
REASONS = Dataset("reasons", "One workload's pods or nodes at one moment, by state and reason.", Reason)
PAST_REASONS = Dataset(
    "past_reasons", "Each reason that one scalable workload's pods had in the range.", PastReason
)

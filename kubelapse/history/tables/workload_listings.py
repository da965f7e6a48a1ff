"""The rows of the lists on one workload's page."""

from collections.abc import Iterator

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.times import MINUTE
from kubelapse.history.workloads.pod_reasons import pods_through_time
from kubelapse.history.workloads.rollouts import rollouts_during
from kubelapse.history.workloads.why import explain
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.workload_listings import PastReason, Reason, RolloutStatus
from kubelapse.model.families import family_of
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def rollout_statuses(reader: Reader, workload: Workload, span: Interval) -> Iterator[RolloutStatus]:
    for rollout in reversed(rollouts_during(reader, workload, span)):
        values, progress = rollout.values, rollout.progress or (None, None)
        yield RolloutStatus(values.started, values.ended, rollout.change, values.outcome, *progress)


def reasons(reader: Reader, workload: Workload, moment: int) -> Iterator[Reason]:
    found = explain(reader, workload, moment)
    for group in found.groups:
        yield Reason(
            group.state,
            group.reason,
            found.detail(group),
            len(group.members),
            group.has_restarted,
            to_json(group.pods),
            to_json(group.nodes),
        )


def past_reasons(reader: Reader, workload: Workload, span: Interval) -> list[PastReason]:
    if family_of(workload).pods is not PODS:
        raise UsageError(f"{workload.path} has placements, and not pods. Export those.")
    return [
        PastReason(
            history.state,
            history.reason,
            next((text for text, _ in history.details.most_common(1)), None),
            to_json(sorted(history.pods)),
            to_json(sorted(history.nodes)),
            history.first,
            history.last,
            round(history.length / MINUTE, 3),
        )
        for history in pods_through_time(reader, workload, span)
        if history.reason
    ]

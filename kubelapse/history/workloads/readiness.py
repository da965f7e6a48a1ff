"""Whether one workload has rolled out and works. It asks more than `kubectl rollout status` does."""

from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.explanation import Explanation, Member, Readiness, refused_resources
from kubelapse.history.workloads.health import State
from kubelapse.history.workloads.status import statuses
from kubelapse.history.workloads.why import POD_READERS
from kubelapse.model.datasets.pod import PodState
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def readiness(reader: Reader, found: Explanation) -> Readiness:
    workload, family = found.workload, family_of(found.workload)
    present = statuses(reader, Filter(workload=workload), reader.now, datasets=[family.dataset])
    if not (present and found.reported):
        return Readiness(False, "it is not being observed" if present else "it has been deleted", not present)
    judged = POD_READERS[family].readiness(found, present[0])
    if present[0].health.state in (State.DOWN, State.DEGRADED):
        judged = judged._replace(is_ready=False)
    if _is_awaited(reader, workload, found.observed) and (judged.is_ready or judged.has_failed):
        return Readiness(False, f"{judged.words}, but its pods are not being observed")
    return judged._replace(notes=tuple(found.notes))


def live_pods(found: Explanation) -> list[Member]:
    """Those that are meant to work: not the ones that are ending, or on the wrong node."""
    states = (PodState.READY, PodState.UNREADY, PodState.PENDING)
    return [member for member in found.members if member.pod and member.values.state in states]


def are_pods_refused(reader: Reader, found: Explanation) -> bool:
    is_unseen = bool(found.reported and found.observed.missing)
    return is_unseen and not _is_awaited(reader, found.workload, found.observed)


def _is_awaited(reader: Reader, workload: Workload, observed: Observed) -> bool:
    """What may never be listed is not waited for. The notes name it."""
    if workload.kind == "Deployment" and REPLICASETS.group_and_plural in refused_resources(reader, workload):
        return False
    return any(not resource.is_refused for resource in observed.missing)

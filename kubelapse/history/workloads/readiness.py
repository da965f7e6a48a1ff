"""Whether one workload has rolled out and works. It asks more than `kubectl rollout status` does."""

from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.explanation import Readiness, refused_resources
from kubelapse.history.workloads.health import State
from kubelapse.history.workloads.status import statuses
from kubelapse.history.workloads.why import POD_READERS, explain
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def readiness(reader: Reader, workload: Workload) -> Readiness:
    family, found = family_of(workload), explain(reader, workload, reader.now)
    present = statuses(reader, Filter(workload=workload), reader.now, datasets=[family.dataset])
    if not (present and found.reported):
        return Readiness(False, "it is not being observed" if present else "it has been deleted", not present)
    judged = POD_READERS[family].readiness(found, present[0])
    if present[0].health.state in (State.DOWN, State.DEGRADED):
        judged = judged._replace(is_ready=False)
    if _is_awaited(reader, workload, found.observed) and (judged.is_ready or judged.has_failed):
        return Readiness(False, f"{judged.words}, but its pods are not being observed")
    return judged._replace(notes=tuple(found.notes))


def _is_awaited(reader: Reader, workload: Workload, observed: Observed) -> bool:
    """What may never be listed is not waited for. The notes name it."""
    if workload.kind == "Deployment" and REPLICASETS.group_and_plural in refused_resources(reader, workload):
        return False
    return any(not resource.is_refused for resource in observed.missing)

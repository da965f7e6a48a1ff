"""The types of the API's answers. Those of rows come from the datasets' field tables."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, get_args, get_type_hints

from msgspec import Meta, defstruct

from kubelapse.history.workloads import pods
from kubelapse.history.workloads.health import State
from kubelapse.history.workloads.why import IN_JSON
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, Kind
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.listings import AUDIT, TARGETS, TIMELINE
from kubelapse.model.datasets.placement import COUNTERS, COVERAGE, PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.scale import SCALES

# These types are made while the program runs, so mypy cannot follow them.
Type = Any
Time: Type = Annotated[datetime, Meta(tz=True)]
_WORKLOAD = dict.fromkeys(("cluster", "namespace", "apiGroup", "kind", "name"), str)


def _object(title: str, /, **fields: Type) -> Type:
    return defstruct(title, list(fields.items()))


def _fields(dataset: Dataset, names: Iterable[str] = (), time: Type = Time) -> dict[str, Type]:
    hints, found = get_type_hints(dataset.values_type), {}
    for name in names or (field.name for field in dataset.public_fields):
        field, hint = dataset.fields[name], hints[name]
        if field.kind is Kind.TIME:
            hint = time | None if type(None) in get_args(hint) else time
        found[name] = Annotated[hint, Meta(description=field.help)]
    return found


def list_of(item: Type) -> Type:
    return list[item]


Error = _object("Error", error=str)
_Unobserved = list_of(
    _object(
        "Unobserved", cluster=str, resource=str, observedShare=float, permitted=bool, start=Time, end=Time
    )
)
Incident = _object(
    "Incident",
    id=str,
    cluster=str,
    **{name: hint for name, hint in _fields(INCIDENTS).items() if name != "labels"}
    | dict.fromkeys(("namespaces", "workloads", "nodes", "apiGroups"), list[str])
    | {"causes": list_of(_object("Cause", reason=str, detail=str | None)) | None},
)
_RunningImages = list_of(_object("RunningImages", images=list[str], pods=int))
_WorkloadStatus = defstruct(
    "WorkloadStatus",
    [
        *_WORKLOAD.items(),
        ("uid", str),
        ("state", State),
        ("detail", str),
        ("changed", Time),
        ("values", Annotated[dict[str, Any] | None, Meta(description="DaemonSetValues or ScaleValues.")]),
        ("computed", _object("Coverage", **_fields(COVERAGE, time=int)) | None),
        ("muted", bool),
        ("finding", _object("Finding", **_fields(FINDINGS)) | None),
        (
            "runningImages",
            Annotated[_RunningImages | None, Meta(description="Only with `name`. Null if unknown.")],
            None,
        ),
    ],
)
Status = defstruct(
    "Status",
    [
        ("time", Time),
        ("workloads", list_of(_WorkloadStatus)),
        ("incidents", list_of(Incident)),
        (
            "problems",
            list_of(_object("Problem", cluster=str, subject=str, state=str, message=str, since=Time)),
        ),
        ("unobserved", _Unobserved),
        (
            "absentIn",
            Annotated[list[str], Meta(description="Only with `name`: the clusters known to lack it.")],
            [],
        ),
    ],
)
VALUES = (_object("DaemonSetValues", **_fields(DAEMONSETS)), _object("ScaleValues", **_fields(SCALES)))
Node = _object(
    "Node",
    cluster=str,
    node=str,
    ready=bool | None,
    cordoned=bool | None,
    kubeletVersion=str | None,
    lacking=list[str] | None,
)
_Counters = _object("DaemonSetCounters", **_fields(DAEMONSETS, COUNTERS)) | None
_Placement = _object(
    "Placement",
    node=str,
    **_fields(PLACEMENTS, (*IN_JSON, "lastExitAt")),
    images=list[str] | None,
    since=Time,
    sinceIsExact=bool,
)
WhyDaemonSet = _object(
    "WhyDaemonSet",
    reported=_Counters,
    computed=_Counters,
    nodes=list_of(_Placement),
    stale=bool | None,
    notes=list[str],
    time=Time,
    cluster=str,
    unobserved=_Unobserved,
)
WhyReplicas = _object(
    "WhyReplicas",
    reported=_object("ReportedReplicas", **_fields(SCALES, ("specReplicas", *pods.COUNTERS))) | None,
    computed=_object("ComputedReplicas", **_fields(SCALES, pods.COUNTERS)) | None,
    pods=list_of(_object("Pod", pod=str, **_fields(PODS) | {"node": str, "images": list[str]})),
    notes=list[str],
    time=Time,
    **_WORKLOAD,
    unobserved=_Unobserved,
)
TimelineEntry = _object("TimelineEntry", **_fields(TIMELINE))
Attainment = _object("Attainment", **_fields(TARGETS))
Audit = _object(
    "Audit",
    nodeMinutes=_object("NodeMinutes", total=float, covered=float, uncovered=float, unobserved=float),
    gaps=list_of(_object("Gap", **_fields(AUDIT))),
    everywhere=bool | None,
    nodes=int,
    forgivenNodeMinutes=float,
    newNodeWaits=_object(
        "Waits",
        count=int,
        **dict.fromkeys(("medianSeconds", "p95Seconds", "worstSeconds"), float | None),
        unfinished=int,
        unobserved=int,
    ),
    notes=list[str],
    start=Time,
    end=Time,
    **_WORKLOAD,
    unobserved=_Unobserved,
)

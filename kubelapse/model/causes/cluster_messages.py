"""Cuts the cluster's messages down to the part that stays the same while the cause does."""

import re

from kubelapse.base.words import shortened
from kubelapse.model.causes.causes import (
    ProbeFailing,
    Refused,
)
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.datasets.scale import ScaleValues

REFUSAL_REASONS = ("AdmissionDenied", "QuotaExceeded", "FailedCreate")
_LONGEST = 500
_COMBINED = re.compile(r"^\(combined from similar events\): ")
_PROBE = re.compile(
    r"(?:\(combined from similar events\): )?(Liveness|Readiness|Startup) probe (?:failed|errored)"
    r"(?:: HTTP probe failed with statuscode: (\d{3})\b)?"
)
_DURATION = re.compile(r"(?<=last seen active )\S+")


def probe_failure(message: str, container: str) -> ProbeFailing | None:
    """From an Unhealthy event. The rest of its text is the probe's output or address, which may be secret."""
    if not (found := _PROBE.match(message)):
        return None
    return ProbeFailing("ProbeFailed", container, found[1].lower(), int(found[2]) if found[2] else None)


def mount_failure(message: str) -> str:
    """Later lines quote the mount command and its output."""
    return shortened(_COMBINED.sub("", message).partition("\n")[0].partition("; Mounting")[0], _LONGEST)


def kubelet_message(message: str) -> str:
    """Why a kubelet says that its node is not ready, without the durations that grow with each report."""
    return shortened(_DURATION.sub("some time", message), _LONGEST)


def rejection(message: str) -> str:
    """Why a kubelet would not admit a pod, without the node's usage, which changes all the time."""
    # What follows the mention of AppArmor can quote an annotation.
    kept = re.split(r", used: |(?<=AppArmor): ", re.sub(r"^Pod (was rejected: )?", "", message))[0]
    return shortened(kept.strip(), _LONGEST)


def replica_refusal(values: ScaleValues) -> Refused | None:
    """Why a workload's pods are not being created, if its ReplicaFailure condition says so."""
    return refusal(values.replicaFailureMessage or "") if values.replicaFailure == "True" else None


def failure_message(values: ScaleValues) -> str | None:
    """What a workload's conditions say is wrong, if anything."""
    if refused := replica_refusal(values):
        return refused.message
    return shortened(values.progressingMessage or "") if values.progressing == "False" else None

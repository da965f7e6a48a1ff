"""What is wrong with a scalable workload or its autoscaler."""

from collections import deque
from collections.abc import Iterator
from functools import partial

from kubelapse.analysis.health import counts
from kubelapse.analysis.messages import refusal, refuser
from kubelapse.analysis.rollouts import updated
from kubelapse.analysis.signal import Signal
from kubelapse.model.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.incident import Subject, Type
from kubelapse.model.scale import SCALES, UNKNOWN_WRITER, ScaleValues
from kubelapse.model.words import listed

_AUTOSCALER_WRITER = "kube-controller-manager"


def of_workload(subject: Subject, values: ScaleValues, is_rolling_out: bool) -> Iterator[Signal]:
    if (its := counts(values)) is None:
        return
    wanted, working = its.wanted, its.working
    if working >= wanted and not is_rolling_out:
        return
    refused = refusal(values.replicaFailureMessage or "") if values.replicaFailure == "True" else None
    said = refused.detail if refused else values.progressingMessage if values.progressing == "False" else None
    signal = partial(Signal, basis=SCALES.name, subject=subject, labels=values.labels)
    if is_rolling_out and (working or not wanted):
        what = f"{updated(values)} of {wanted} updated, {working} available" + (f" ({said})" if said else "")
        advice = "See the new pods' events and logs, or roll back."
        yield signal(
            Type.STUCK_ROLLOUT,
            cause=str(subject),
            what=what,
            advice=advice,
            progress=updated(values) - (values.statusReplicas or 0),
        )
        return
    # An operator's resource and the Deployment that it owns are short for one reason.
    family = f"{subject.namespace}/{values.owner or f'{subject.kind}/{subject.name}'}"
    what = f"{working} of {wanted} {'exist' if values.availableReplicas is None else 'available'}"
    yield signal(
        Type.REPLICAS_SHORT,
        cause=f"{subject.namespace} refused {refuser(refused)}" if refused else family,
        what=f"{what} ({said})" if said else what,
        advice="Raise the quota, or make the pods comply." if refused else "See its pods' events and logs.",
        is_critical=not working,
        progress=working,
    )


def of_autoscaler(namespace: str, name: str, values: AutoscalerValues) -> Iterator[Signal]:
    target = Subject(values.targetKind, namespace, values.targetName)
    signal = partial(Signal, basis=AUTOSCALERS.name, subject=target, labels=values.labels)
    if values.state == Scaling.HELD:
        what = f"its autoscaler {name} wants more than the maximum of {values.maxReplicas}"
        advice = "Raise maxReplicas, or find what adds the load."
        yield signal(Type.AUTOSCALER_HELD, cause=str(target), what=what, advice=advice)
    elif values.state == Scaling.UNABLE:
        # When metrics are down, every autoscaler gives the same reason.
        is_about_metrics = "Metric" in str(values.reason)
        yield signal(
            Type.AUTOSCALER_UNABLE,
            cause=str(values.reason if is_about_metrics else target),
            what=f"{values.reason}: {values.message}",
            advice="Check the metrics source." if is_about_metrics else f"Check the autoscaler {name}.",
        )


class Fight:
    """One workload's reversals: a change of wanted replicas that undoes another writer's."""

    def __init__(self) -> None:
        self._last: tuple[bool, str] | None = None
        self._reversals: deque[tuple[int, str, str]] = deque(maxlen=100)

    def note(self, time: int, before: int, after: int, writer: str) -> None:
        is_up = after > before
        if self._last:
            was_up, other = self._last
            if was_up != is_up and writer != other and UNKNOWN_WRITER not in (writer, other):
                self._reversals.append((time, writer, other))
        self._last = (is_up, writer)

    def reversals_since(self, moment: int) -> int:
        while self._reversals and self._reversals[0][0] < moment:
            self._reversals.popleft()
        return len(self._reversals)

    def signal(self, subject: Subject, labels: str) -> Signal:
        writers = {name for _, *pair in self._reversals for name in pair}
        named = (f"{name} (an autoscaler)" if name == _AUTOSCALER_WRITER else name for name in writers)
        what = f"{listed(named)} keep undoing each other"
        advice = "Leave replicas to one of them."
        return Signal(
            Type.WRITERS_FIGHTING,
            SCALES.name,
            str(subject),
            subject,
            labels,
            what,
            advice,
            since=self._reversals[0][0],
        )

"""Tells the failures that work on nodes can explain from those that it cannot."""

from kubelapse.incidents.signal import Signal
from kubelapse.model.causes import causes
from kubelapse.model.causes.sentences import roots
from kubelapse.model.datasets.incident_parts import Origin

_OF_THE_TEMPLATE = (causes.RuledOutByTemplate, causes.NewPodFailing, causes.LostToRollout)


def origin(signal: Signal) -> Origin:
    found = roots(signal.cause)
    if isinstance(signal.cause, _OF_THE_TEMPLATE) or any(
        root.reason in causes.TEMPLATE_REASONS for root in found
    ):
        return Origin.WORKLOAD
    if signal.node:
        return Origin.NODES
    is_waiting = found and all(
        root.reason in (*causes.WAITING_REASONS, *causes.STARTING_REASONS) for root in found
    )
    return Origin.WAITING if is_waiting else Origin.WORKLOAD

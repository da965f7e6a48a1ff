"""Why a claim is not bound, by the volume controller's rules."""

from collections.abc import Callable, Sequence

from kubelapse.base.labels import format_selector, selects
from kubelapse.collectors.events import ClaimWarning
from kubelapse.collectors.storage import CLAIMS, CLASSES, VOLUMES, Claim, Volume
from kubelapse.kube.objects.requests import thousandths
from kubelapse.model.causes import root_causes as roots
from kubelapse.model.causes.root_causes import RootCause
from kubelapse.model.pipeline.cluster_view import ClusterView

# A root cause, and the names for its words.
Found = tuple[RootCause, tuple[str, ...]]


def why_unbound(state: ClusterView, namespace: str, name: str, warning: ClaimWarning | None) -> Found | None:
    """None if nothing is wrong with it, or if what would show that may not be listed."""
    record = state.named(CLAIMS, namespace, name)
    if record and warning and warning.uid != record.uid:
        warning = None
    if record and record.values.is_bound:
        return None
    if record and (found := _by_the_rules(state, f"{namespace}/{name}", record.values, warning)):
        return found[0], (name, *found[1])
    if warning and (record or not warning.uid or not state.has_synced(CLAIMS, namespace)):
        return warning.root, (name, *warning.names)
    return None


def _by_the_rules(state: ClusterView, path: str, claim: Claim, warning: ClaimWarning | None) -> Found | None:
    name, found = claim.storage_class, state.named(CLASSES, "", claim.storage_class)
    if found and found.values.provisioner and not claim.volume:
        is_its_turn = claim.has_node or not found.values.waits_for_pod
        is_failing = warning and warning.root is roots.PROVISIONER_FAILS
        return (
            (roots.PROVISIONER_SILENT, (name, found.values.provisioner))
            if is_its_turn and not is_failing
            else None
        )
    if not state.has_synced(VOLUMES) or (name and not state.has_synced(CLASSES)):
        return None
    free = [
        volume.values
        for volume in state.records(VOLUMES).values()
        if volume.values.is_free and volume.values.reserved_for in ("", path)
        if (volume.name == claim.volume if claim.volume else volume.values.storage_class == name)
    ]
    if free:
        return _misfit(claim, free)
    if claim.volume:
        return roots.NO_SUCH_VOLUME, (claim.volume,)
    if found:
        return roots.NO_FREE_VOLUME, (f"its class {name}",)
    return (roots.NO_CLASS, (name,)) if name else (roots.NO_DEFAULT_CLASS, ())


def _misfit(claim: Claim, volumes: Sequence[Volume]) -> Found | None:
    """The first demand that none of the volumes meets, of those that meet the ones before it."""
    demands: list[tuple[RootCause, str, Callable[[Volume], bool]]] = [
        (roots.NOT_SELECTED, format_selector(claim.selector), lambda pv: selects(claim.selector, pv.labels)),
        (roots.WRONG_VOLUME_MODE, claim.mode, lambda pv: pv.mode == claim.mode),
        (
            roots.WRONG_ACCESS_MODE,
            ", ".join(claim.access_modes),
            lambda pv: set(claim.access_modes) <= set(pv.access_modes),
        ),
    ]
    for root, demand, is_met in demands:
        if not (volumes := list(filter(is_met, volumes))):
            return root, (demand,)
    largest = max((volume.size for volume in volumes), key=thousandths)
    return (
        (roots.TOO_SMALL, (claim.size, largest)) if thousandths(largest) < thousandths(claim.size) else None
    )

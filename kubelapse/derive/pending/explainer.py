"""Keeps a better cause for each pending pod, as nodes, claims and volumes change."""

from collections.abc import Sequence
from functools import cache

from kubelapse.collectors.events import WARNINGS, ClaimWarning
from kubelapse.collectors.nodes import NODE_OBJECTS, NodeRecord
from kubelapse.collectors.pod_needs import Needs
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.collectors.storage import CLAIMS, STORAGE, VOLUMES
from kubelapse.derive.pending.claims import why_unbound
from kubelapse.derive.pending.nodes import NodeSearch
from kubelapse.model.causes.causes import Blocked, PlacementCause
from kubelapse.model.causes.root_causes import NO_CLAIM
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.scheduling import SchedulingRules

# Under the uid of each pod that has needs. The values are None where nothing better is known.
PENDING: Resource[PlacementCause | None, Needs] = Resource("pending pods", "", "", "")
_SURROUNDINGS = datasets_of(NODE_OBJECTS, *STORAGE)


def awaited_for_pending(state: ClusterView) -> Sequence[Resource]:
    """The lists without which some pod's cause would be written twice."""
    return STORAGE if any(record.facts.claims for record in state.records(PENDING).values()) else ()


class PendingExplainer:
    reads = _SURROUNDINGS | datasets_of(POD_OBJECTS, WARNINGS) | {CLOCK}

    def __init__(self, state: ClusterView) -> None:
        self._state = state
        self._pending = state.records(PENDING)
        # By the claim's namespace and name.
        self._warnings: dict[tuple[str, str], Record[ClaimWarning]] = {}
        self._cordoned: dict[str, NodeRecord] = {}
        self._is_outdated = False

    def derive(self, changes: ChangeSet) -> list[Write]:
        due: dict[str, tuple[str, Needs] | None] = {}
        for change in changes.of(POD_OBJECTS):
            pod = change.record
            if change.after and pod.values.status.needs:
                due[pod.uid] = pod.namespace, pod.values.status.needs
            elif pod.uid in self._pending or pod.uid in due:
                due[pod.uid] = None
        self._note_warnings(changes)
        for node in changes.of(NODE_OBJECTS):
            self._cordoned.pop(node.record.uid, None)
            if node.after and node.after.values.cordoned:
                self._cordoned[node.after.uid] = node.after
        if not (due or self._pending):
            return []
        self._is_outdated |= changes.touches(_SURROUNDINGS)
        if self._is_outdated and (CLOCK in changes.by_dataset or changes.resynced):
            due = {uid: (record.namespace, record.facts) for uid, record in self._pending.items()} | due
            self._is_outdated = False
        cause_of = cache(self._cause)
        return [
            Put(PENDING, Record(uid, found[0], "", cause_of(*found), found[1]))
            if found
            else Remove(PENDING, uid)
            for uid, found in due.items()
        ]

    def _note_warnings(self, changes: ChangeSet) -> None:
        for change in changes.of(WARNINGS):
            event = change.record
            if isinstance(warning := event.values, ClaimWarning):
                known = self._warnings.get(key := (event.namespace, warning.claim))
                if change.after and not (known and known.values.time > warning.time):
                    self._warnings[key] = Record(event.uid, event.namespace, event.name, warning)
                elif not change.after and known and known.uid == event.uid:
                    del self._warnings[key]
                self._is_outdated = True

    def _cause(self, namespace: str, needs: Needs) -> PlacementCause | None:
        state = self._state
        for claim in needs.claims:
            warning = self._warnings.get((namespace, claim))
            if found := why_unbound(state, namespace, claim, warning.values if warning else None):
                return Blocked(needs.reason, *found, ("persistentvolumeclaim", claim))
            if any(
                f'persistentvolumeclaim "{claim}" not found' in verdict.words for verdict in needs.verdicts
            ):
                return Blocked(needs.reason, NO_CLAIM, (claim,))
        nodes = state.records(NODE_OBJECTS).values()
        if not (
            nodes and state.has_synced(NODE_OBJECTS) and any(verdict.nodes for verdict in needs.verdicts)
        ):
            return None
        volumes = {claim: rules for claim in needs.claims if (rules := self._reach_of(namespace, claim))}
        own = state.named(NODE_OBJECTS, "", needs.node) if needs.node else None
        return NodeSearch(needs, volumes).cause([own] if own else nodes, self._cordoned.values())

    def _reach_of(self, namespace: str, name: str) -> SchedulingRules | None:
        """Where the claim's volume can be used, if that is known and not everywhere."""
        claim = self._state.named(CLAIMS, namespace, name)
        volume = self._state.named(VOLUMES, "", claim.values.volume) if claim else None
        return SchedulingRules(affinity=volume.values.affinity) if volume and volume.values.affinity else None

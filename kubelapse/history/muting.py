"""Which parts of an incident the mutes cover."""

from collections.abc import Sequence

from kubelapse.history.planned_work import PlannedWork
from kubelapse.model.incident import IncidentValues, Mute, Origin, Part
from kubelapse.store.reader import Reader


class Mutes:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._work: dict[tuple[int, str], PlannedWork] = {}

    def unmuted(self, incident_id: str, cluster: str, values: IncidentValues, moment: int) -> Sequence[Part]:
        """An incident is muted only if this is empty, so that planned work hides no other failure."""
        active = self._active(incident_id, moment)

        def is_covered(part: Part) -> bool:
            covered = [self._covered(mute, cluster, values, part, moment) for mute in active]
            return set().union(*covered) == _places(part)

        return [part for part in values.all_parts if not is_covered(part)] if active else values.all_parts

    def covering(self, incident_id: str, cluster: str, values: IncidentValues, moment: int) -> list[Mute]:
        """Those that cover some of it."""
        return [
            mute
            for mute in self._active(incident_id, moment)
            if any(self._covered(mute, cluster, values, part, moment) for part in values.all_parts)
        ]

    def is_muted(self, incident_id: str, cluster: str, values: IncidentValues, moment: int) -> bool:
        return bool(self._active(incident_id, moment)) and not self.unmuted(
            incident_id, cluster, values, moment
        )

    def _active(self, incident_id: str, moment: int) -> list[Mute]:
        return [
            mute
            for mute in self._reader.mutes
            if mute.is_active(moment) and mute.incident in ("", incident_id)
        ]

    def _covered(self, mute: Mute, cluster: str, values: IncidentValues, part: Part, moment: int) -> set[str]:
        """Those of the part's `_places` that the mute covers."""
        workload = part.workload or next(iter(values.affected), None)
        if not mute.pattern._replace(nodes=()).matches(cluster, part.type, workload, None):
            return set()
        if not mute.picks_nodes:
            return _places(part)
        work = self._work.setdefault((mute.id, cluster), PlannedWork(self._reader, mute, cluster))
        if part.origin is Origin.WAITING and workload:
            is_explained = work.explains_waiting(
                workload, values.since, min(moment, values.clearSince or moment)
            )
            return _places(part) if is_explained else set()
        if part.origin is Origin.WORKLOAD and mute.node_selector:
            return set()
        return {node for node in part.nodes if work.is_worked_on(node, moment)}


def _places(part: Part) -> set[str]:
    """Its nodes, or one empty name if it has none."""
    return set(part.nodes) or {""}

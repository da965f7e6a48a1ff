"""The settings that workloads have from their own annotations and from their Namespace's."""

from collections.abc import Collection

from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.team_settings import ANNOTATIONS, NO_SETTINGS, TeamSettings, namespace_of
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_MOST_NAMED = 50


def settings_at(reader: Reader, workloads: Collection[Workload], moment: int) -> dict[Workload, TeamSettings]:
    """Of those that have any."""
    if not (workloads and reader.sources_of(ANNOTATIONS)):
        return {}
    names = {name for workload in workloads for name in (workload.name, workload.namespace)}
    filter = Filter(names=tuple(names) if len(names) <= _MOST_NAMED else ())
    own = {row.workload: row.values for row in RowHistory(reader, ANNOTATIONS, filter).state_at(moment)}
    return {
        workload: (found or NO_SETTINGS).over(inherited or NO_SETTINGS)
        for workload in workloads
        for found, inherited in [(own.get(workload), own.get(namespace_of(workload)))]
        if found or inherited
    }


def settings_of(reader: Reader, workload: Workload, moment: int) -> TeamSettings:
    return settings_at(reader, [workload], moment).get(workload, NO_SETTINGS)


def ignored_at(reader: Reader, filter: Filter, moment: int) -> dict[Workload, str]:
    """Each workload that ignores incidents, and which in words."""
    if not reader.sources_of(ANNOTATIONS):
        return {}
    histories = (RowHistory(reader, dataset, filter) for dataset in WORKLOAD_DATASETS)
    workloads = sorted(row.workload for history in histories for row in history.last_known(moment + 1))
    found = settings_at(reader, workloads, moment)
    return {workload: settings.ignoring for workload, settings in found.items() if settings.ignoring}

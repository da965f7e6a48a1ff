"""The `annotations` dataset."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.collectors.jobs import CRON_JOB_OBJECTS, JOB_OBJECTS, CronJob, Job
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.derive.jobs.tracker import TROUBLES
from kubelapse.derive.notes import Notes
from kubelapse.derive.teams.in_force import own_settings, settings_resource
from kubelapse.derive.teams.parsing import parse
from kubelapse.kube.objects.team_annotations import AnnotatedRecord
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.job import BATCH
from kubelapse.model.datasets.team_settings import ANNOTATIONS, NO_SETTINGS, TeamSettings, namespace_of
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Record, Resource
from kubelapse.model.workload import Workload

_WORKLOADS = datasets_of(*REPLICATED_DATASETS, JOB_OBJECTS, CRON_JOB_OBJECTS)
_ANNOTATED = _WORKLOADS | {NAMESPACE_RESOURCE.dataset}
_REVIEW_EVERY = MINUTE


class SettingsKeeper:
    """What an earlier run has stored stays in force until its object is listed again."""

    reads = _ANNOTATED | {CLOCK}

    def __init__(self, state: ClusterView, notes: Notes, policy: IncidentPolicy) -> None:
        self._state, self._notes, self._policy = state, notes, policy
        self._next_review = 0

    def derive(self, changes: ChangeSet) -> list[Write]:
        state, writes = self._state, list[Write]()
        has_any = bool(state.resources(ANNOTATIONS))
        for dataset in _ANNOTATED:
            for change in changes.by_dataset.get(dataset, ()):
                if change.after and (has_any or isinstance(change.after, AnnotatedRecord)):
                    # Only what is stored is known to be new, and not just listed after a restart.
                    is_new = not change.before and dataset in DATASETS
                    writes += self._of_object(change.resource, change.after, is_new)
        if NAMESPACE_RESOURCE.dataset in (*changes.by_dataset, *changes.resynced):
            self._next_review = 0
        if has_any and CLOCK in changes.by_dataset and state.now >= self._next_review:
            self._next_review = state.now + _REVIEW_EVERY
            writes += self._review()
        return writes

    def _of_object(self, resource: Resource, record: Record, is_new: bool) -> Iterator[Write]:
        about, settings = self._state.workload(resource, record), NO_SETTINGS
        if is_namespace := resource == NAMESPACE_RESOURCE:
            about = namespace_of(about._replace(namespace=record.name))
        if isinstance(record, AnnotatedRecord):
            settings = parse(
                record.annotations, self._policy.hold, " on its Namespace" if is_namespace else ""
            )
        if (labels := _labels(record)) is not None:
            if is_new and settings != NO_SETTINGS and own_settings(self._state, about) is not NO_SETTINGS:
                # Its predecessor's history may be another team's.
                yield Remove(settings_resource(about), about.path)
            yield from self._write(about, settings, labels)

    def _write(self, about: Workload, settings: TeamSettings, labels: str) -> Iterator[Write]:
        if self._policy.requires(about) and about != namespace_of(about):
            # Readers do not have the settings file.
            ignored = settings.over(own_settings(self._state, namespace_of(about))).ignored_types
            settings = settings._replace(required=bool(ignored))
        if settings != NO_SETTINGS:
            record = Record(about.path, about.namespace, about.name, settings._replace(labels=labels))
            yield Put(settings_resource(about), record)
        elif own_settings(self._state, about) is not NO_SETTINGS:
            yield Remove(settings_resource(about), about.path)

    def _review(self) -> Iterator[Write]:
        """Drops the settings of what is gone, and brings `required` up to date."""
        state, labels = self._state, self._labels_of_workloads()
        # A workload can raise an incident after it is deleted, and its settings still decide about that.
        needed = {deletion.workload for deletion in self._notes.deletions}
        needed |= {record.values.workload for record in state.records(TROUBLES).values()} | labels.keys()
        # An `ignore` that can no longer be seen to end must not last for ever.
        if not state.is_forbidden(NAMESPACE_RESOURCE):
            names = {workload.namespace for workload in needed}
            names |= {record.name for record in state.records(NAMESPACE_RESOURCE).values()}
            needed |= {namespace_of(Workload(state.cluster, name, "", "", "")) for name in names}
        for resource in state.resources(ANNOTATIONS):
            for record in state.records(resource).values():
                if state.workload(resource, record) not in needed:
                    yield Remove(resource, record.uid)
        for workload, text in labels.items():
            own = own_settings(state, workload)
            if own.required or self._policy.requires(workload):
                yield from self._write(workload, own._replace(required=False, labels="{}"), text)

    def _labels_of_workloads(self) -> dict[Workload, str]:
        state, found = self._state, {}
        for dataset in (*_WORKLOADS, BATCH.name):
            for resource in state.resources(dataset):
                for record in state.records(resource).values():
                    if (labels := _labels(record)) is not None:
                        found[state.workload(resource, record)] = labels
        return found


def _labels(record: Record) -> str | None:
    """None for a scheduled run, which is not a workload."""
    values = record.values.own if isinstance(record.values, Job | CronJob) else record.values
    return getattr(values, "labels", None)

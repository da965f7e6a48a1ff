"""The one way from an observation to the store: decode, apply, derive, judge, commit."""

import secrets
from collections.abc import Iterable, Iterator
from itertools import islice

from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.times import DAY, FOREVER, HOUR, SECOND, Clock
from kubelapse.collectors import replicasets
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.collectors.past_templates import listed_past
from kubelapse.config.incidents import IncidentSettings
from kubelapse.derive.assessor import Assessor
from kubelapse.derive.changes.config_maps import ConfigMapTracker
from kubelapse.derive.changes.rollouts import RolloutTracker
from kubelapse.derive.changes.template_ids import TemplateIds
from kubelapse.derive.changes.templates import Templates
from kubelapse.derive.controllers import ControllerWatcher
from kubelapse.derive.deriver import Deriver
from kubelapse.derive.diagnoses import Diagnoser
from kubelapse.derive.drains import DrainWatcher
from kubelapse.derive.gone import GoneFinder
from kubelapse.derive.jobs.tracker import JobTracker
from kubelapse.derive.node_troubles import NodeExaminer
from kubelapse.derive.nodes import NodeDeriver
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Owners
from kubelapse.derive.pending.explainer import PendingExplainer
from kubelapse.derive.placements import PlacementTracker
from kubelapse.derive.pod_warnings import WarningKeeper
from kubelapse.derive.pods import PodTracker
from kubelapse.derive.replica_conflicts import REPLICA_CONFLICTS, ConflictFinder
from kubelapse.derive.required_daemonsets import ABSENT_DAEMONSETS, AbsenceFinder
from kubelapse.derive.stray_pods import StrayPodFinder
from kubelapse.derive.teams.keeper import SettingsKeeper
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.incidents.evaluator import RuleEvaluator
from kubelapse.incidents.grouping import IncidentTracker
from kubelapse.incidents.rules import collection_down, coverage_dropped, writers_fighting
from kubelapse.incidents.saved_timers import SavedTimers
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.config_change import CONFIG_CHANGES
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.incident import INCIDENT_RESOURCE
from kubelapse.model.datasets.rollout import ROLLOUTS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.pipeline.changes import Remove
from kubelapse.model.pipeline.observations import Observation, Tick
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.rows import Filter, Row
from kubelapse.recorder.cluster_state import ClusterState
from kubelapse.recorder.conditions import ConditionTracker
from kubelapse.store import properties
from kubelapse.store.conditions import clear_conditions
from kubelapse.store.database import Store
from kubelapse.store.gap_rules import put_gap_settings
from kubelapse.store.lease import Lease
from kubelapse.store.reader import Reader
from kubelapse.store.writer import Writer

# Under a flood of events the rules run this often, and not with every commit.
_JUDGE_EVERY = SECOND // 2
# More records than this are judged over several commits, so that recording goes on meanwhile.
_JUDGE_AT_ONCE = 1000
_SAVE_NOTES_EVERY = 10 * SECOND
_AWAIT_NAMESPACES = 10 * SECOND
# How far back, from now or from the oldest open incident, a run reads rollouts for incidents to mention.
_ROLLOUTS_BEFORE = HOUR
# And for changes of ConfigMaps, which can take effect much later. It reads only so many.
_CONFIG_CHANGES_BEFORE, _MOST_CONFIG_CHANGES = 30 * DAY, 5000


class Pipeline:
    """The pipeline of one cluster, for as long as one lease lasts. After a failed commit, make a new one."""

    def __init__(
        self,
        store: Store,
        lease: Lease,
        clock: Clock,
        settings: IncidentSettings,
        key: bytes | None = None,
        context: str | None = None,
    ) -> None:
        """`key` is for the ids of templates. Only a recording that holds no secret can do without.

        `context` is for the commands in incidents, and is by default the cluster's name.
        """
        policy, reader = settings.policy(lease.cluster), Reader(store, FULL_ACCESS, clock)
        self._writer = Writer(store, lease, clock)
        context = lease.cluster if context is None else context
        self._state = ClusterState(lease.cluster, context, lease.sealed, self._writer.load(reader))
        with store.reading() as connection:
            self._templates = Templates(properties.templates(connection, lease.cluster))
            self._saved_notes, self._notes_due = properties.notes(connection, lease.cluster), 0
            self._saved_ids = properties.template_ids(connection, lease.cluster) or "{}"
        self._ids = TemplateIds(self._state, self._templates, key, self._saved_ids) if key else None
        self._notes = from_json(self._saved_notes, Notes)
        self._store, self._lease, self._clock = store, lease, clock
        self.settings = settings
        self._placements = PlacementTracker(self._state, policy)
        self._jobs = JobTracker(self._state, self._notes, policy)
        self._fixed = self._fixed_derivers(reader, key or secrets.token_bytes())
        self._diagnoser = Diagnoser(self._state)
        self._derivers = self._all_derivers(policy, reader)
        self._rules = RuleEvaluator(self._state, policy)
        self._state.datasets_read = self._rules.reads.union(*(deriver.reads for deriver in self._derivers))
        self._judged, self._started = 0, clock()
        # How many commits in a row have left records to judge.
        self.commits_behind = 0
        self.held = self._state.held
        self.conditions = ConditionTracker(lease.cluster)
        with store.writing() as connection:
            clear_conditions(connection, lease.cluster)
            if self._ids and self._ids.is_new_key:
                # If this run crashes, the next must not take its ids for those of the earlier key.
                properties.put_template_ids(connection, lease.cluster, "{}")
            saved = SavedTimers(properties.take_timers(connection, lease.cluster))
        self._save_gap_settings(policy)
        self._incidents = IncidentTracker(self._state, policy, saved)

    @property
    def now(self) -> int:
        return self._state.now

    def adopt(self, settings: IncidentSettings) -> None:
        """Judges by other settings from now on. Observing goes on, so there is no gap."""
        self.settings, policy, state = settings, settings.policy(self._lease.cluster), self._state
        self._derivers = self._all_derivers(policy, Reader(self._store, FULL_ACCESS, self._clock))
        for adopter in (self._placements, self._jobs, self._rules, self._incidents):
            adopter.adopt(policy)
        # The new derivers write again whatever still holds.
        outdated = [
            Remove(resource, uid)
            for resource in (ABSENT_DAEMONSETS, REPLICA_CONFLICTS)
            for uid in state.records(resource)
        ]
        self._rules.note(state.write(outdated))
        self._save_gap_settings(policy)

    def _fixed_derivers(self, reader: Reader, key: bytes) -> list[Deriver]:
        state, notes, owners = self._state, self._notes, Owners(self._state)
        began = min(
            (record.values.since for record in state.records(INCIDENT_RESOURCE).values()), default=state.now
        )
        rollouts = _recent(reader, state.cluster, ROLLOUTS, began - _ROLLOUTS_BEFORE)
        config_changes = RowHistory(reader, CONFIG_CHANGES, Filter((state.cluster,))).latest_changes(
            state.now - _CONFIG_CHANGES_BEFORE, FOREVER, _MOST_CONFIG_CHANGES
        )
        self._rollouts = RolloutTracker(state, self._templates, notes, rollouts)
        self._config_maps = ConfigMapTracker(state, owners, notes, key, reversed(config_changes))
        return [
            NodeDeriver(state),
            NodeExaminer(state, notes),
            WarningKeeper(state),
            PendingExplainer(state),
            self._placements,
            StrayPodFinder(state, owners, notes),
            PodTracker(state, owners, notes),
            self._jobs,
            DrainWatcher(state, owners, notes),
            self._rollouts,
            self._config_maps,
            Assessor(state, notes),
        ]

    def _all_derivers(self, policy: IncidentPolicy, reader: Reader) -> list[Deriver]:
        """In the order that they run. Each sees what the earlier ones have written."""
        return [*self._fixed, *_derivers_of(policy, self._state, reader, self._notes), self._diagnoser]

    def _save_gap_settings(self, policy: IncidentPolicy) -> None:
        lease = self._lease
        with self._store.writing() as connection:
            settings = collection_down.gap_settings(lease.cluster, policy, self._state.now)
            put_gap_settings(connection, lease.cluster_id, settings)

    def process(self, observations: Iterable[Observation], now: int) -> int:
        """Takes decoded observations through every step, up to `now`. Returns how many rows it wrote."""
        for observation in (*observations, Tick(now)):
            self.apply_and_derive(observation)
        if self.commits_behind or abs(now - self._judged) >= _JUDGE_EVERY:
            self._judged = now
            # A Namespace's annotations may say that what the first lists show is to be ignored.
            if self._state.has_answered(NAMESPACE_RESOURCE) or abs(now - self._started) >= _AWAIT_NAMESPACES:
                # Each takes more than the last, so that no flood can put off the incidents for ever.
                self.judge(_JUDGE_AT_ONCE * (self.commits_behind + 1))
        return self.commit()

    def apply_and_derive(self, observation: Observation) -> None:
        observation = self._ids.apply(observation) if self._ids else observation
        changes, *more = map(self._state.apply, (*replicasets.split(observation), *listed_past(observation)))
        for other in more:
            changes.extend(other)
        for deriver in self._derivers:
            if changes.touches(deriver.reads) and (writes := deriver.derive(changes)):
                changes.extend(self._state.write(writes))
        self._rules.note(changes)
        self.conditions.note(observation)

    def judge(self, most: int | None = None) -> None:
        """Incidents change only once every record has been judged, so none rests on a part of the facts."""
        self._incidents.note(islice(self._rules.evaluate(), most))
        if self._rules.is_behind:
            self.commits_behind += 1
            return
        self._state.write(self._incidents.review())
        self._judged, self.commits_behind = self._state.now, 0

    def commit(self, timers: str | None = None, templates: str | None = None) -> int:
        batch = self._state.take_batch()
        batch.reports, batch.timers, batch.templates = self.conditions.take_news(), timers, templates
        if timers and self._ids and (ids := self._ids.save()) != self._saved_ids:
            batch.template_ids = ids
        if timers or batch.sealed >= self._notes_due:
            notes, self._notes_due = to_json(self._notes), batch.sealed + _SAVE_NOTES_EVERY
            batch.notes, self._saved_notes = None if notes == self._saved_notes else notes, notes
        self._writer.commit(batch)
        return sum(len(rows.records) for rows in batch.rows.values())

    def finish(self, now: int) -> int:
        """Judges and commits for the last time, and leaves timers and templates for the next run."""
        self.pass_time(now)
        self._state.write(self._rollouts.release_held(FOREVER))
        # Packing what the next run needs would otherwise take more memory than any other moment.
        self._state.forget_pods()
        self._config_maps.leave_notes()
        return self.commit(self._incidents.save_timers(), self._templates.save(self._state))

    def pass_time(self, now: int) -> None:
        """Derives and judges up to `now` without committing."""
        self.apply_and_derive(Tick(now))
        self.judge()


def _recent(reader: Reader, cluster: str, dataset: Dataset[StoredV], since: int) -> Iterator[Row[StoredV]]:
    """Stored rows, so that a restart neither ends a conflict nor restarts a hold."""
    return reader.changes(reader.sources_of(dataset, (cluster,)), since, FOREVER)


def _last_observed(reader: Reader, state: ClusterState) -> int:
    """Zero if no workload has been observed for a day."""
    sources = (
        resource for dataset in WORKLOAD_DATASETS for resource in reader.sources_of(dataset, (state.cluster,))
    )
    found = (
        own for resource in sources for own in reader.observed(resource, state.now - DAY, FOREVER).values()
    )
    return max((min(own[-1].end, state.now) for own in found), default=0)


def _derivers_of(
    policy: IncidentPolicy, state: ClusterState, reader: Reader, notes: Notes
) -> Iterator[Deriver]:
    """These are made again when the settings change."""
    yield SettingsKeeper(state, notes, policy)
    yield ControllerWatcher(state, notes, policy.stale_after)
    yield GoneFinder(state, notes, policy, _last_observed(reader, state))
    # A reversal inside the window is recognised by the two changes before it, which may be outside.
    window = policy.hold[writers_fighting.RULE.type]
    yield ConflictFinder(
        state, policy.reversals, window, _recent(reader, state.cluster, SCALES, state.now - 3 * window)
    )
    if policy.require:
        since = state.now - policy.hold[coverage_dropped.RULE.type]
        yield AbsenceFinder(state, policy.require, since, _recent(reader, state.cluster, DAEMONSETS, since))

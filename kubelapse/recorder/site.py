"""All that the recorder holds about one DaemonSet."""

from collections.abc import Sequence

from kubelapse.analysis.daemonset_rules import Finding
from kubelapse.analysis.eligibility import describe
from kubelapse.analysis.placement import REFUSED, Template
from kubelapse.analysis.tally import Tally, disagreements
from kubelapse.model.facts import Refusal, Revision
from kubelapse.model.observations import Record
from kubelapse.model.placement import COUNTERS, CoverageValues


class Site:
    """Its pods, revisions and events may be seen before the DaemonSet itself, and after it."""

    def __init__(self) -> None:
        self.daemonset: Record | None = None
        self.pods: dict[str, Sequence[Record]] = {}
        self.revisions: dict[str, Revision] = {}
        # What the placements were last worked out from, and what came of it.
        self.template: Template | None = None
        self.rules = ""
        self.tally = Tally()
        self.findings: dict[str, Finding] = {}
        # When the reported counters began to differ from ours, or last moved while they did.
        self.differs_since: int | None = None
        self._refusal: Refusal | None = None
        self._newest_pod = 0
        self._outdated_revision: str | None = None
        self._recounted = 0

    @property
    def is_empty(self) -> bool:
        return not (self.daemonset or self.pods or self.revisions)

    def set_daemonset(self, before: Record | None, after: Record | None, now: int) -> None:
        self.daemonset = after
        if before and after:
            if before.values.template != after.values.template and self.template:
                self._outdated_revision = self.template.revision or self._outdated_revision
            if disagreements(before.values, after.values):
                self.differs_since, self._recounted = None, now

    def remove_pod(self, pod: Record) -> None:
        if others := tuple(one for one in self.pods.pop(pod.values.node, ()) if one.uid != pod.uid):
            self.pods[pod.values.node] = others

    def add_pod(self, pod: Record) -> None:
        self.pods[pod.values.node] = (*self.pods.get(pod.values.node, ()), pod)
        self._newest_pod = max(self._newest_pod, pod.values.created)

    def add_refusal(self, refusal: Refusal) -> None:
        if self._refusal is None or refusal.time >= self._refusal.time:
            self._refusal = refusal

    def current_template(self, daemonset: Record, knows_revisions: bool, accept_after: int) -> Template:
        revision = max(self.revisions.values(), key=lambda one: one.number).hash if self.revisions else ""
        values = daemonset.values
        if values.observedGeneration < values.generation and revision == self._outdated_revision:
            # The controller has yet to make a revision of the new template.
            revision = ""
        # A pod made since the last refusal shows that it no longer applies.
        refusal = self._refusal.why if self._refusal and self._refusal.time >= self._newest_pod else None
        return Template(
            daemonset.facts, values.labels, accept_after, revision if knows_revisions else None, refusal
        )

    def start_over(self, template: Template) -> Template:
        """Forgets the counts, and returns the template to place every node by."""
        before, self.rules = self.rules, describe(template.facts.rules)
        self.template, self.tally = template, Tally()
        return template._replace(has_new_rules=before not in ("", self.rules))

    def coverage(
        self, daemonset: Record, before: CoverageValues | None, before_since: int, stale_after: int, now: int
    ) -> CoverageValues:
        last_refusal = None
        if any(found.values.reason in REFUSED for found in self.findings.values()):
            last_refusal = self._refusal.time if self._refusal else before.lastRefusal if before else None
        values = CoverageValues(
            **self.tally.counters(),
            stale=False,
            lastRefusal=last_refusal,
            rules=self.rules,
            labels=daemonset.values.labels,
        )
        # The controller does not count for a DaemonSet that is being deleted.
        if daemonset.facts.is_deleting or not disagreements(daemonset.values, values):
            self.differs_since = None
            return values
        if self.differs_since is None:
            self.differs_since = now
            if before and before[: len(COUNTERS)] == values[: len(COUNTERS)]:
                self.differs_since = max(self._recounted, 0 if before.stale else before_since)
        return values._replace(stale=now - self.differs_since >= stale_after)

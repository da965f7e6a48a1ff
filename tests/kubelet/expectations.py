"""What kubelapse must say about the real workloads with its default settings, live or in a replay."""

from dataclasses import dataclass
from functools import cached_property

import pytest

from kubelapse.base.times import MINUTE, SECOND, format_time, parse_time
from kubelapse.history.workloads.status import status_report
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.reader import Reader
from tests.kubelet import recorded
from tests.kubelet.workloads import DAEMONSETS, DURATION, MISSING_IMAGE, NAMESPACE
from tests.product import Product

# The words that name each broken workload's reason.
REASONS = {
    "crashes": "code 1",
    "agent": "code 2",
    "warms-up": "code 3",
    "hangs": "liveness",
    "leaks": "OOMKilled",
    "no-command": "code 128 (StartError): its command does not exist",
    "no-image": f"{MISSING_IMAGE}: the registry cannot be reached (connection refused)",
}
# How each looping workload's container ends.
EXITS = {name: reason for name, reason in REASONS.items() if name != "no-image"} | {"hangs": "code 137"}
DOWN_AT_ONCE = ("crashes", "leaks", "no-command", "no-image")
HEALTHY = ("healthy", "crashes-once")
# The collector and the recording each have a watch of their own.
_LAG = 2 * SECOND


@dataclass
class Run:
    """`frames` are what the cluster said while `product` collected. Their times count from `start`."""

    product: Product
    frames: list
    start: int
    # None for a collector that watches.
    poll_every: int | None = None

    def __post_init__(self):
        self.product.clock = lambda: self.start + DURATION

    @property
    def fresh_moments(self):
        """Times at which the store should agree with the kubelet."""
        return range(SECOND, DURATION, self.poll_every or 5 * SECOND)

    def incidents_of(self, name):
        """Each incident that ever listed the workload, as the rows that did."""
        rows = {}
        for row in self.product.rows("incidents"):
            if f' {NAMESPACE}/{name}"' in row["workloads"]:
                rows.setdefault(row["id"], []).append(row)
        return list(rows.values())

    def open_incident_of(self, name):
        found = [
            incident
            for incident in self.product.incidents()
            if not incident["closed"] and any(one.endswith(f"/{name}") for one in incident["workloads"])
        ]
        assert len(found) == 1, f"{name} is in {len(found)} open incidents"
        return found[0]

    @cached_property
    def states(self):
        """What `status` says of each workload at each fresh moment."""
        reader = self.product.read(lambda reader: Reader(reader.store, FULL_ACCESS, self.product.clock))

        def states_at(moment):
            report = status_report(reader, EVERYTHING, self.start + moment, with_problems=False)
            return {status.row.workload.name: status.health.state for status in report.workloads}

        return {moment: states_at(moment) for moment in self.fresh_moments}

    def pod_in_why(self, name):
        """The workload's pod, or its node, at the last fresh moment."""
        moment = format_time(self.start + self.fresh_moments[-1])
        answer = self.product.json("why", f"{NAMESPACE}/{name}", "--at", moment)
        [pod] = answer["nodes" if name in DAEMONSETS else "pods"]
        return pod


class Expectations:
    """A test class that inherits these needs a fixture `run`."""

    @pytest.mark.parametrize("name", REASONS)
    def test_a_broken_workload_has_one_incident_that_stays_open(self, run, name):
        assert len(run.incidents_of(name)) == 1
        assert not run.open_incident_of(name)["closed"]

    @pytest.mark.parametrize("name", REASONS)
    def test_a_workload_that_is_mostly_down_is_critical(self, run, name):
        incident = run.open_incident_of(name)
        shortage = "nodes_lacking" if name in DAEMONSETS else "replicas_short"
        assert (incident["type"], incident["severity"]) == (shortage, "critical")

    @pytest.mark.parametrize("name", DOWN_AT_ONCE)
    def test_an_outage_is_raised_within_minutes(self, run, name):
        incidents = run.incidents_of(name)
        assert incidents
        raised = min(parse_time(rows[0]["time"], 0) for rows in incidents) - run.start
        delay = raised - recorded.went_down(run.frames, name)
        # A poll that finds the pod Ready cannot know that it is about to crash.
        misled = sum(
            recorded.was_ready(run.frames, name, moment)
            for moment in (run.fresh_moments if run.poll_every else ())
            if raised - delay < moment < raised
        )
        assert 1.5 * MINUTE <= delay <= 4 * MINUTE + (run.poll_every or 0) * (1 + misled)

    @pytest.mark.parametrize("name", REASONS)
    def test_the_cause_names_the_reason(self, run, name):
        cause = run.open_incident_of(name)["cause"]
        assert REASONS[name] in cause
        assert name not in EXITS or "restart" in cause + run.open_incident_of(name)["title"]

    @pytest.mark.parametrize("name", HEALTHY)
    def test_a_healthy_workload_stays_quiet(self, run, name):
        assert not run.incidents_of(name)
        assert run.states[run.fresh_moments[-1]][name] == "ok"

    @pytest.mark.parametrize("name", EXITS)
    def test_a_loop_is_never_ok_after_three_restarts(self, run, name):
        third = next(time for time, count in recorded.restart_counts(run.frames, name) if count >= 3)
        moments = [moment for moment in run.fresh_moments if moment > third + _LAG]
        assert moments
        assert [moment // SECOND for moment in moments if run.states[moment][name] == "ok"] == []

    @pytest.mark.parametrize("name", [*REASONS, *HEALTHY])
    def test_why_has_the_kubelets_count_of_restarts_and_the_last_exit(self, run, name):
        counts, moment = recorded.restart_counts(run.frames, name), run.fresh_moments[-1]
        least, most = (max(count for time, count in counts if time <= moment + lag) for lag in (-_LAG, _LAG))
        pod = run.pod_in_why(name)
        assert least <= pod["restarts"] <= most
        assert name not in EXITS or EXITS[name] in pod["lastExit"]

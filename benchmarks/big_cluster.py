"""Kubernetes' limits: 5,000 nodes, 150,000 pods and 10,000 workloads, through turnovers."""

import os
import time
from collections import Counter

from sqlalchemy import text

from benchmarks import manifests, pages
from benchmarks.measuring import IS_TRIAL, ROUNDS, busy_seconds, peak_of_stopping, whole_memory
from benchmarks.replaying import ReplayingServer
from kubelapse.base.times import wall_clock
from kubelapse.history.page_url import stamp
from kubelapse.store.database import Store
from tests.waiting import wait_for

DAEMONSETS, REPLICAS, RUNS, POLLS = 10, 10, 3, ROUNDS
TURNOVERS = int(os.environ.get("TURNOVERS", "2" if IS_TRIAL else "10"))


class _Cluster:
    """A third of the pods are DaemonSets', and the rest Deployments'."""

    def __init__(self, share):
        self.nodes, self.deployments, self.turnover = int(5000 * share), int(10_000 * share), 0
        self.pods = DAEMONSETS * self.nodes + REPLICAS * self.deployments
        self.server = ReplayingServer(
            nodes=(self.nodes, manifests.node),
            daemonsets=(DAEMONSETS, lambda number: manifests.daemonset(number, self.nodes)),
            deployments=(self.deployments, lambda number: manifests.deployment(number, REPLICAS)),
            replicasets=(self.deployments, lambda number: manifests.replicaset(number, REPLICAS)),
            configmaps=(self.deployments, manifests.config_map),
            persistentvolumeclaims=(self.deployments, manifests.claim),
            persistentvolumes=(self.deployments, manifests.volume),
            cronjobs=(self.deployments // 10, manifests.cron_job),
            jobs=(RUNS * self.deployments // 10, lambda number: manifests.job(number, RUNS)),
            pods=(self.pods, lambda number: self.pod(number, self.turnover)),
        )

    def node_of(self, number):
        return number % self.nodes if number < DAEMONSETS * self.nodes else number * 7919 % self.nodes

    def pod(self, number, turnover, is_ready=True):
        if (replica := number - DAEMONSETS * self.nodes) < 0:
            return manifests.pod(*divmod(number, self.nodes), turnover, is_ready)
        return manifests.replica(*divmod(replica, REPLICAS), self.node_of(number), turnover, is_ready)

    def turn_over(self):
        """Replaces every pod: in turn through the watch, and through a 410 that forces a new list."""
        self.turnover += 1
        if self.turnover % 2 == 0:
            self.server.expire("pods")
            return
        changes = (("DELETED", self.turnover - 1), ("ADDED", self.turnover))
        self.server.send(
            "pods", ((type, self.pod(number, age)) for number in range(self.pods) for type, age in changes)
        )

    def fail_nodes(self, count):
        """As the node lifecycle controller and then the Deployment controller would report it."""
        pods = [number for number in range(self.pods) if self.node_of(number) < count]
        first = DAEMONSETS * self.nodes
        lost = Counter((number - first) // REPLICAS for number in pods if number >= first)
        changed = {
            "nodes": [manifests.node(number, is_ready=False) for number in range(count)],
            "pods": [self.pod(number, self.turnover, is_ready=False) for number in pods],
            "deployments": [manifests.deployment(one, REPLICAS, REPLICAS - lost[one]) for one in lost],
        }
        started = wall_clock()
        for plural, objects in changed.items():
            self.server.send(plural, [("MODIFIED", one) for one in objects])
        return started, len(pods), len(lost)


def _count(product, query):
    def read(reader):
        with reader.store.reading() as connection:
            return connection.scalar(text(query))

    return product.read(read) or 0


def run(folder, share):
    cluster = _Cluster(share)
    with cluster.server.serving(folder) as product:
        hold = dict.fromkeys(("nodes_lacking", "replicas_short"), "1s" if IS_TRIAL else "20s")
        product.configure(incidents={"hold": hold}, max_size="20GB")
        running = product.start("collect")
        yield from _turnovers(cluster, product, running)
        before = stamp(wall_clock())
        yield _failure(cluster, product, running)
        incident = max(product.incidents(), key=lambda found: len(found["workloads"]))["id"]
        with Store(product.store) as store:
            urls = {
                "": ["Latest changes", True],
                "daemonsets?workload=system/agent-3": ["Counters", True],
                "scale?kind=Deployment&workload=team-3/service-3": ["Who changed", True],
                "scale": ["Scalable", False],
                "incidents": ["Mutes", False],
                "nodes?group=pool": ["Nodes", False],
                f"nodes?node={manifests.node_name(19)}": ["What happened", True],
                f"incidents?incident={incident}": ["Timeline", True],
                f"compare?with={before}": ["From", False],
                "?search=service-1": ["Latest changes", True],
                "?search=notready": ["Found for", False],
                f"?search=service-{cluster.deployments - 1}": ["Latest changes", True],
                "reports?workload=system/agent-3": ["Gaps", False],
            }
            yield from pages.measure(store, product, urls)
            yield from pages.measure_for_teams(store, urls)
        if warnings := [line for line in running.log.splitlines() if " INFO " not in line]:
            yield f"it logged: {warnings}"
        yield f"stopped: peak {peak_of_stopping(running):.0f} MB"
        yield _poll(cluster, product)


def _turnovers(cluster, product, running):
    sizes, started = [], time.monotonic()
    for turnover in range(TURNOVERS + 1):
        if turnover:
            cluster.turn_over()
        pods = (turnover + 1) * REPLICAS * cluster.deployments
        wait_for(
            lambda pods=pods: (
                time.sleep(0.5) or _count(product, "SELECT count(*) FROM pod_histories") >= pods
            ),
            timeout=600,
        )
        product.wait_until_recorded(1)
        sizes.append(round(whole_memory(running, "VmRSS")))
    size, seconds = len(cluster.pod(0, 0)) / 1000, time.monotonic() - started
    yield f"{cluster.pods:,} pods of {size:.1f} kB, {TURNOVERS} turnovers in {seconds:.0f} s"
    yield f"peak {whole_memory(running):.0f} MB; after the first list and each turnover: {sizes}"


def _failure(cluster, product, running):
    """The time is until the last row of the failure can be read."""
    latest = (f"(SELECT max(time) FROM {name}_changes)" for name in ("nodes", "placements", "scales"))
    query = f"SELECT max({', '.join(latest)})"
    scales = _count(product, "SELECT count(*) FROM scales_changes")
    busy_before = busy = busy_seconds(running)
    started, pods, deployments = cluster.fail_nodes(cluster.nodes // 10)
    last, readable = 0, started
    while (
        wall_clock() < readable + 3000
        or _count(product, "SELECT count(*) FROM scales_changes") < scales + deployments
    ):
        if (newest := _count(product, query)) != last:
            last, readable, busy = newest, wall_clock(), busy_seconds(running)
        time.sleep(0.05)
    product.wait_for_incident(lambda found: len(found["workloads"]) == DAEMONSETS + deployments)
    incidents = [(len(one["nodes"]), len(one["workloads"])) for one in product.incidents()]
    return (
        f"{cluster.nodes // 10} nodes with {pods:,} pods fail: "
        f"recorded in {(readable - started) / 1000:.1f} s, with {busy - busy_before:.1f} s of a core; "
        f"the nodes and workloads of each incident: {incidents}; peak {whole_memory(running):.0f} MB"
    )


def _poll(cluster, product):
    """A restart reads the last state back, and each poll holds a whole list beside the known pods."""
    lists, sizes = cluster.server.lists, []
    before = lists["pods"]
    running = product.start("collect", "--no-watch", "--interval", f"{max(cluster.nodes // 125, 5)}s")
    for count in range(1, POLLS + 1):
        # When the next list begins, this one has been applied.
        wait_for(lambda count=count: lists["pods"] > before + count, timeout=600)
        sizes.append(round(whole_memory(running, "VmRSS")))
    return f"restarted with --no-watch: peak {peak_of_stopping(running):.0f} MB; after each poll: {sizes}"

"""Watch events from bytes to commit, analysis included, on one core."""

import time

from benchmarks import manifests
from kubelapse.base.times import DAY, wall_clock
from kubelapse.collectors import catalog
from kubelapse.config.settings import Settings
from kubelapse.kube.watching.list_watch import ListWatch
from kubelapse.model.pipeline.observations import WatchStarted
from kubelapse.recorder.pipeline import Pipeline
from kubelapse.store import lease as leases
from kubelapse.store.database import Store

DAEMONSETS, EVENTS_PER_COMMIT = 20, 500


class _Lists:
    def __init__(self, lists):
        self._lists = lists

    def get(self, path, *_):
        return manifests.page(self._lists.get(path.rpartition("/")[2], ()))


def run(folder, share):
    nodes, settings = int(1000 * share), Settings()
    spots = [(owner, node) for owner in range(DAEMONSETS) for node in range(nodes)]
    api = _Lists(
        {
            "nodes": list(map(manifests.node, range(nodes))),
            "daemonsets": [manifests.daemonset(owner, nodes) for owner in range(DAEMONSETS)],
            "pods": [manifests.pod(*spot, 0) for spot in spots],
        }
    )
    # A rollout of everything: each pod goes, comes back and gets ready, and the controller recounts.
    events = []
    for owner, node in spots:
        events += [
            ("pods", manifests.event("DELETED", manifests.pod(owner, node, 0))),
            ("pods", manifests.event("ADDED", manifests.pod(owner, node, 1, is_ready=False))),
            ("pods", manifests.event("MODIFIED", manifests.pod(owner, node, 1))),
            ("daemonsets", manifests.event("MODIFIED", manifests.daemonset(owner, nodes, ready=node))),
        ]
    with Store(folder / "history.db", create=True) as store:
        pipeline = Pipeline(
            store,
            leases.acquire(store, "bench", None, wall_clock(), length=DAY),
            wall_clock,
            settings.incidents,
        )
        list_watches = {
            collector.resource.plural: ListWatch(api, collector, "", wall_clock)
            for collector in catalog.built_in()
        }
        for list_watch in list_watches.values():
            pipeline.apply_and_derive(list_watch.list(DAY))
            pipeline.apply_and_derive(WatchStarted(wall_clock(), list_watch.scope))
        pipeline.process([], wall_clock())
        rows, started = 0, time.perf_counter()
        for number, (plural, line) in enumerate(events, 1):
            pipeline.apply_and_derive(list_watches[plural].decode_event(line))
            if number % EVENTS_PER_COMMIT == 0:
                rows += pipeline.process([], wall_clock())
        rate = len(events) / (time.perf_counter() - started)
    size = sum(len(line) for _, line in events) / len(events) / 1000
    yield f"{len(events):,} events of {size:.1f} kB made {rows:,} rows: {rate:,.0f} events a second"

"""Watch events from bytes to commit, analysis included, on one core."""

import time

from benchmarks import manifests
from kubelapse.collectors import catalog
from kubelapse.collectors.feed import Feed
from kubelapse.config.settings import Settings
from kubelapse.model.observations import WatchStarted
from kubelapse.model.times import DAY, wall_clock
from kubelapse.recorder.journal import Journal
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
        journal = Journal(
            store,
            leases.acquire(store, "bench", None, wall_clock(), length=DAY),
            wall_clock,
            settings.incidents,
        )
        feeds = {
            served.plural: Feed(api, new(), "", journal.apply, wall_clock)
            for served, new in catalog.built_in(settings).items()
        }
        for feed in feeds.values():
            journal.apply(feed.list(DAY))
            journal.apply(WatchStarted(wall_clock(), feed.scope))
        journal.commit(wall_clock())
        rows, started = 0, time.perf_counter()
        for number, (plural, line) in enumerate(events, 1):
            feeds[plural].handle(line)
            if number % EVENTS_PER_COMMIT == 0:
                rows += journal.commit(wall_clock())
        rate = len(events) / (time.perf_counter() - started)
    size = sum(len(line) for _, line in events) / len(events) / 1000
    yield f"{len(events):,} events of {size:.1f} kB made {rows:,} rows: {rate:,.0f} events a second"

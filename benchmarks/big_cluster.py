"""5,000 nodes and 20 DaemonSets from a replaying server: memory through ten turnovers, then the views."""

import queue
import threading
import time
from itertools import islice
from urllib.parse import parse_qs, urlsplit

import yaml
from sqlalchemy import text

from benchmarks import manifests, pages
from benchmarks.measuring import memory
from kubelapse.store.database import Store
from kubelapse.store.texts import digest
from tests.cluster.proxy import Proxy
from tests.product import Product
from tests.waiting import wait_for

DAEMONSETS, TURNOVERS, POLLS = 20, 10, 4


class _Server:
    """Turns all pods over, in turn through the watch and through a 410 that forces a new list."""

    def __init__(self, nodes):
        self.nodes, self.turnover, self.lists = nodes, 0, 0
        self.orders, self.closing = queue.Queue(), threading.Event()
        self.spots = [(owner, node) for owner in range(DAEMONSETS) for node in range(nodes)]

    def answer(self, request):
        url = urlsplit(request.path)
        plural, query = url.path.rpartition("/")[2], parse_qs(url.query)
        if url.path in ("/api", "/apis"):
            return request.reply({"kind": "APIGroupDiscoveryList"})
        if plural == "kube-system":
            return request.reply({"metadata": {"uid": "1", "name": plural}})
        if request.is_watch:
            return request.stream(self._pod_events() if plural == "pods" else self._silence())
        count, make = {
            "nodes": (self.nodes, manifests.node),
            "daemonsets": (DAEMONSETS, lambda number: manifests.daemonset(number, self.nodes)),
            "pods": (len(self.spots), lambda number: manifests.pod(*self.spots[number], self.turnover)),
        }.get(plural, (0, None))
        start = int(query.get("continue", [0])[0])
        self.lists += plural == "pods" and not start
        end = min(start + int(query["limit"][0]), count)
        return request.reply(
            manifests.page([make(number) for number in range(start, end)], str(end) if end < count else "")
        )

    def _silence(self):
        self.closing.wait(60)
        yield from ()

    def _pod_events(self):
        try:
            turnover = self.orders.get(timeout=60)
        except queue.Empty:
            return
        self.turnover = turnover
        if turnover % 2 == 0:
            yield b'{"type":"ERROR","object":{"code":410,"message":"too old resource version"}}\n'
            return
        lines = (
            manifests.event(type, manifests.pod(*spot, generation)) + b"\n"
            for spot in self.spots
            for type, generation in (("DELETED", turnover - 1), ("ADDED", turnover))
        )
        while chunk := b"".join(islice(lines, 50)):
            yield chunk


def run(folder, share):
    server, product = _Server(int(5000 * share)), Product(folder)
    with Proxy(None) as proxy:
        proxy.intercept = server.answer
        config = {
            "current-context": "big",
            "contexts": [{"name": "big", "context": {"cluster": "big"}}],
            "clusters": [{"name": "big", "cluster": {"server": proxy.server}}],
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        product.use(folder / "kubeconfig")
        try:
            yield from _measure(server, product)
        finally:
            server.closing.set()
            product.close(quietly=True)


def _measure(server, product):
    running, sizes, started = product.start("collect"), [], time.monotonic()
    last_owner, last_node = server.spots[-1]

    def has_pod(reader, turnover):
        with reader.store.reading() as connection:
            query = text("SELECT 1 FROM texts WHERE digest = :digest")
            return connection.scalar(
                query, {"digest": digest("big", f"agent-{last_owner}-{turnover:x}{last_node:04x}")}
            )

    for turnover in range(TURNOVERS + 1):
        if turnover:
            server.orders.put(turnover)
        wait_for(
            lambda turnover=turnover: product.read(lambda reader: has_pod(reader, turnover)), timeout=600
        )
        sizes.append(round(memory(running.process.pid, "VmRSS")))
    size = len(manifests.pod(0, 0, 0)) / 1000
    seconds = time.monotonic() - started
    yield f"{len(server.spots):,} pods of {size:.1f} kB, {TURNOVERS} turnovers in {seconds:.0f} s"
    yield f"peak {memory(running.process.pid):.0f} MB; after the first list and each turnover: {sizes}"
    with Store(product.store) as store:
        with store.reading() as connection:
            rows = connection.scalar(text("SELECT count(*) FROM placements_changes"))
        yield f"{rows:,} placement rows, {store.size() / rows:.0f} bytes each with indexes and pod names"
        urls = {
            "": ["Latest changes", True],
            "daemonsets?workload=system/agent-3": ["Counters", True],
            "nodes?group=pool": ["Nodes", False],
            f"nodes?node={manifests.node_name(119)}": ["What happened", True],
        }
        yield from pages.measure(store, product, urls)
    if warnings := [line for line in running.log.splitlines() if " INFO " not in line]:
        yield f"it logged: {warnings}"
    running.stop()
    yield _poll(server, product)


def _poll(server, product):
    """A restart reads the placements back, and each poll holds a whole list beside the known pods."""
    before, sizes = server.lists, []
    running = product.start("collect", "--no-watch", "--interval", f"{max(server.nodes // 200, 5)}s")
    for count in range(1, POLLS + 1):
        # When the next list begins, this one has been applied.
        wait_for(lambda count=count: server.lists > before + count, timeout=600)
        sizes.append(round(memory(running.process.pid, "VmRSS")))
    return f"restarted with --no-watch: peak {memory(running.process.pid):.0f} MB; after each poll: {sizes}"

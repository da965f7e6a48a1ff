"""An API server that makes its objects on request, for sizes that the real one cannot hold here."""

import queue
from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import islice
from urllib.parse import parse_qs, urlsplit

import yaml

from benchmarks import manifests
from tests.cluster.proxy import Proxy
from tests.product import Product


class ReplayingServer:
    def __init__(self, **kinds):
        """For each plural: how many there are, and a function that makes the one with a number."""
        self._kinds = kinds
        self._events = defaultdict(queue.Queue)
        self.lists = Counter()

    def send(self, plural, events, at_once=50):
        """Each event is a type and an object."""
        self._events[plural].put((events, at_once))

    def expire(self, plural):
        self.send(plural, [("ERROR", b'{"code":410,"message":"too old resource version"}')])

    @contextmanager
    def serving(self, folder):
        product = Product(folder)
        with Proxy(None) as proxy:
            proxy.intercept = self._answer
            config = {
                "current-context": "big",
                "contexts": [{"name": "big", "context": {"cluster": "big"}}],
                "clusters": [{"name": "big", "cluster": {"server": proxy.server}}],
            }
            (folder / "kubeconfig").write_text(yaml.safe_dump(config))
            product.use(folder / "kubeconfig")
            try:
                yield product
            finally:
                for waiting in list(self._events.values()):
                    waiting.put(([], 1))
                product.close(quietly=True)

    def _answer(self, request):
        url = urlsplit(request.path)
        plural, query = url.path.rpartition("/")[2], parse_qs(url.query)
        if url.path in ("/api", "/apis"):
            return request.reply({"kind": "APIGroupDiscoveryList"})
        if plural == "kube-system":
            return request.reply({"metadata": {"uid": "1", "name": plural}})
        if request.is_watch:
            return request.stream(self._watch(plural))
        count, make = self._kinds.get(plural, (0, None))
        start = int(query.get("continue", [0])[0])
        self.lists[plural] += not start
        end = min(start + int(query["limit"][0]), count)
        return request.reply(
            manifests.page(list(map(make, range(start, end))), str(end) if end < count else "")
        )

    def _watch(self, plural):
        try:
            events, at_once = self._events[plural].get(timeout=60)
        except queue.Empty:
            return
        lines = (manifests.event(*event) + b"\n" for event in events)
        while chunk := b"".join(islice(lines, at_once)):
            yield chunk

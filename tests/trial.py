import sqlite3
import threading
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from kubelapse.base.times import wall_clock
from kubelapse.config.settings import Settings
from kubelapse.kube.client import Client
from kubelapse.recorder.recorder import Recorder
from kubelapse.store.database import Store
from tests.cluster import objects


class Trial:
    """One DaemonSet on the bare cluster, and the checks that follow every fault."""

    def __init__(self, cluster, product):
        self.admin, self.namespace, self.product = cluster.admin, cluster.namespace, product
        self.ready = 0
        self.skew = 0
        product.clock = lambda: wall_clock() + self.skew
        self._stop, self._thread = threading.Event(), None
        objects.add_workload(self.admin, "daemonsets", self.namespace, "agent")

    def start(self, **settings):
        self.launch(**settings)
        self.wait_until_watching()

    def launch(self, **settings):
        """In this process, where a test can shorten a timeout or move the clock."""
        self._thread = threading.Thread(target=self._recorder(**settings).run, daemon=True)
        self._thread.start()

    def run_once(self, **settings):
        self._recorder(**settings).run(once=True)

    def _recorder(self, interval="2s", namespaces=()):
        store, client = (
            Store(self.product.store, create=True),
            Client(Path(self.product.env["KUBECONFIG"]), None),
        )
        settings = Settings(interval=interval).model_copy(update={"namespaces": namespaces})
        return Recorder(store, client, settings, self._stop, self.product.clock)

    def stop(self):
        self._stop.set()
        if self._thread:
            self._thread.join()

    def change(self):
        self.ready += 1
        self.admin.set_status("daemonsets", self.namespace, "agent", numberReady=self.ready)

    def wait_until_watching(self):
        self.product.wait_for_state("daemonsets", "agent", numberReady=self.ready)
        self.change()
        self.product.wait_for_state("daemonsets", "agent", numberReady=self.ready, event="changed")

    def wait_for_gap(self):
        self.product.wait_for_state("daemonsets", "agent", event="unobserved")

    def events(self, name="agent"):
        return [row["event"] for row in self.product.rows("daemonsets", name=name)]

    def assert_recovered(self, with_gap=True):
        self.wait_until_watching()
        rows = self.product.rows("daemonsets", name="agent")
        assert ("unobserved" in self.events()) == with_gap
        for before, after in pairwise(rows):
            assert before["time"] < after["time"]
            assert (after["event"] == "resumed") == (before["event"] == "unobserved")
            if after["event"] == "changed":
                assert int(after["numberReady"]) == int(before["numberReady"]) + 1, (
                    "A change is missing, and no gap says so"
                )
        if isinstance(self.product.store, Path):
            with closing(sqlite3.connect(self.product.store)) as connection:
                assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

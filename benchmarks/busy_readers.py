"""`serve` records 20 changes a second: with no readers, and while eight of them never stop asking."""

import socket
import sqlite3
import statistics
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import count
from urllib.parse import urlsplit

from benchmarks import manifests
from benchmarks.histories import Fleet
from benchmarks.measuring import IS_TRIAL, busy_seconds, timed
from benchmarks.replaying import ReplayingServer
from kubelapse.base.times import DAY, wall_clock
from kubelapse.store.database import Store
from tests.stage import Clock, Stage
from tests.waiting import wait_for

SECONDS, CHANGES_A_SECOND, DEPLOYMENTS = 1 if IS_TRIAL else 150, 20, 100
ENDLESS = "/download/scales.csv?step=10s&since=1d&where=name=none"
QUESTIONS = ("/api/v1/report?since=1d", "/api/v1/timeline?since=1d&partial=true", "/metrics", ENDLESS) * 2
_RECORDED = (
    'SELECT "specReplicas" FROM scales_changes WHERE time > ?',
    "SELECT count(*) FROM observed JOIN resources ON id = resource_id "
    "WHERE plural = 'deployments' AND dataset = 'scales' AND since > ?",
)


def run(folder, share):
    server = ReplayingServer(deployments=(DEPLOYMENTS, lambda number: manifests.deployment(number, 1)))
    with server.serving(folder) as product:
        with Store(product.store, create=True) as store:
            stage = Stage(store, Clock(wall_clock() - DAY))
            Fleet(stage, int(1000 * share), int(9000 * share)).start().run(1)
            stage.stop()
        product.configure(
            exports=[{"name": "often", "dataset": "scales", "every": "10s", "to": "out"}],
            notifications=[{"name": "pager", "url": "json://127.0.0.1:1", "types": ["job_late"]}],
        )
        running, numbers = product.serve(), count(100)
        wait_for(lambda: server.lists["deployments"])
        product.wait_until_recorded(1)
        yield f"no readers: {_delays(server, product, running, numbers)}"
        yield _abandon(running)
        done = threading.Event()
        with ThreadPoolExecutor(len(QUESTIONS)) as pool:
            for path in QUESTIONS:
                pool.submit(_keep_asking, running.url + path, done)
            try:
                yield f"{len(QUESTIONS)} readers: {_delays(server, product, running, numbers)}"
            finally:
                done.set()
                ending = timed(running.stop)
        status, tracebacks = running.process.poll(), running.log.count("Traceback")
        yield f"SIGTERM among them: status {status} after {ending:.1f} s, {tracebacks} tracebacks in the log"


def _keep_asking(url, done):
    while not done.is_set():
        with suppress(OSError, HTTPException), urllib.request.urlopen(url) as answer:
            while answer.read(2**16):
                pass


def _delays(server, product, running, numbers):
    sent, readable, since, busy = {}, {}, wall_clock(), busy_seconds(running)

    def changes():
        for _ in range(SECONDS * CHANGES_A_SECOND):
            time.sleep(1 / CHANGES_A_SECOND)
            number = next(numbers)
            sent[number] = time.monotonic()
            yield "MODIFIED", manifests.deployment(number % DEPLOYMENTS, number)

    server.send("deployments", changes(), at_once=1)
    started = time.monotonic()
    with closing(sqlite3.connect(product.store)) as connection:
        while len(readable) < SECONDS * CHANGES_A_SECOND and time.monotonic() < started + SECONDS + 60:
            time.sleep(0.02)
            for (number,) in connection.execute(_RECORDED[0], [since]).fetchall():
                if number in sent:
                    readable.setdefault(number, time.monotonic())
        [(gaps,)] = connection.execute(_RECORDED[1], [since])
    delays = [moment - sent[number] for number, moment in readable.items()]
    return (
        f"{(busy_seconds(running) - busy) / (time.monotonic() - started):.2f} cores busy; {gaps} gaps; "
        f"{len(sent) - len(delays)} of {len(sent)} changes missed; "
        f"99% readable within {statistics.quantiles(delays, n=100, method='inclusive')[98]:.2f} s"
    )


def _abandon(running):
    def is_busy():
        before = busy_seconds(running)
        time.sleep(0.2)
        return busy_seconds(running) - before > 0.1

    with socket.create_connection(("127.0.0.1", urlsplit(running.url).port)) as download:
        download.sendall(f"GET {ENDLESS} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        assert download.recv(12) == b"HTTP/1.1 200"
        time.sleep(0 if IS_TRIAL else 3)
        assert IS_TRIAL or is_busy()
    left = time.monotonic()
    while is_busy() and time.monotonic() < left + 60:
        pass
    return f"a download stops within {time.monotonic() - left:.1f} s after its client has left"

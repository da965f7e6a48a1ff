"""10,000 workloads, 30 days and 3 million changes: every view while collecting, then an export."""

import multiprocessing
import sqlite3
import time
from contextlib import closing

from benchmarks import pages
from benchmarks.histories import Fleet
from benchmarks.measuring import IS_TRIAL, cost, timed
from kubelapse.base.times import DAY, format_time, wall_clock
from kubelapse.store.database import Store
from tests.product import Product
from tests.stage import Clock, Stage

PAGES = {
    "?range=30d": ["Latest changes", True],
    "daemonsets?range=30d": ["DaemonSets", False],
    "daemonsets?range=30d&workload=team-1/service-1": ["Counters", True],
    "scale?range=30d": ["Scalable", False],
    "scale?range=30d&kind=Deployment&workload=team-{team}/service-{number}": ["Who changed", True],
    "incidents?range=30d": ["Mutes", False],
    "compare?range=30d&with=ANOTHER": ["From", False],
    "nodes?range=30d": ["Nodes", False],
    "nodes?range=30d&node=node-1": ["What happened", True],
    "?range=30d&namespace=team-3": ["Latest changes", True],
    "?range=30d&selector=team%3Dteam-3": ["Latest changes", True],
    "?range=30d&search=service-1": ["Latest changes", True],
    "?range=30d&at=ANOTHER": ["Latest changes", True],
    "scale?range=30d&at=ANOTHER": ["Scalable", False],
    "collectors?range=30d": ["Observed time", True],
}


def _record(path, share, is_live, stop):
    # Writing the 30 days takes most of the time, so a store that was kept is used again.
    days = 0 if path.exists() else 1 if IS_TRIAL else 30
    with Store(path, create=True) as store:
        stage = Stage(store, Clock(wall_clock() - days * DAY))
        fleet = Fleet(stage, int(1000 * share), int(9000 * share)).start().run(days)
        # From here on 50 changes a second, which is 40 times the rate of those days.
        while not stop.is_set():
            stage.clock.now = wall_clock() - 200
            fleet.step(5, 200)
            stage.apply()
            is_live.set()
            time.sleep(0.2)
        stage.stop()


def run(folder, share):
    product, context = Product(folder), multiprocessing.get_context("spawn")
    is_live, stop = context.Event(), context.Event()
    recorder = context.Process(target=_record, args=(product.store, share, is_live, stop))
    recorder.start()
    try:
        while not is_live.wait(1):
            assert recorder.is_alive()
        with Store(product.store) as store:
            yield f"the store holds {store.size() / 1e6:.0f} MB"
            number = int(1000 * share)
            urls = {url.format(team=number % 100, number=number): signs for url, signs in PAGES.items()}
            yield from pages.measure(store, product, urls)
            yield from pages.measure_for_teams(store, urls)
    finally:
        stop.set()
        recorder.join()
        product.close(quietly=True)
    yield _export(product, 100 if IS_TRIAL else int(1_000_000 * share))


def _export(product, rows):
    with closing(sqlite3.connect(product.store)) as connection:
        [(until,)] = connection.execute(
            "SELECT time FROM scales_changes ORDER BY time LIMIT 1 OFFSET ?", [rows]
        )
        query = (
            "SELECT o.namespace, o.name, o.uid, c.* FROM scales_changes c CROSS JOIN objects o "
            "ON o.id = c.object_id WHERE c.time < ? ORDER BY c.time, c.object_id"
        )
        bare = timed(lambda: sum(1 for _ in connection.execute(query, [until])))
    ours = cost([*product.program, "export", "scales", "--until", format_time(until)], product.env)
    return (
        f"export of {rows:,} rows: {ours}, {rows / ours.seconds:,.0f} rows a second; "
        f"the bare fetch {rows / bare:,.0f}: {bare / ours.seconds:.2f} of its rate"
    )

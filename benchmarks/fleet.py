"""20 clusters of 10,000 workloads in one PostgreSQL: the first lists, steady writing, and reading."""

import logging
import multiprocessing
import statistics
import time

from benchmarks import pages
from benchmarks.histories import Fleet
from benchmarks.measuring import IS_TRIAL, timed
from kubelapse.base.locations import Url
from kubelapse.base.times import wall_clock
from kubelapse.store.database import Store
from kubelapse.store.read_cache import ReadCache
from tests.postgres import Postgres
from tests.stage import Clock, Stage

CLUSTERS, SECONDS, CHANGES_A_SECOND = (2, 2, 20) if IS_TRIAL else (20, 20, 20)


def _record(url, name, share, barrier, results):
    with Store(Url(url)) as store:
        stage = Stage(store, Clock(wall_clock()), name)
        fleet = Fleet(stage, int(1000 * share), int(9000 * share))
        barrier.wait()
        fleet.start()
        barrier.wait()
        commits, deadline = [], time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            stage.clock.now = wall_clock() - 100
            fleet.step(CHANGES_A_SECOND // 2, 100)
            commits.append(timed(stage.apply))
            time.sleep(max(1 - commits[-1], 0))
        results.put(commits)
        barrier.wait()


def run(folder, share):
    logging.disable(logging.WARNING)
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(CLUSTERS + 1, timeout=900), context.Queue()
    with Postgres() as postgres:
        url = postgres.new_database()
        Store(Url(url), create=True).close()
        recorders = [
            context.Process(target=_record, args=(url, f"c{n}", share, barrier, results))
            for n in range(CLUSTERS)
        ]
        for recorder in recorders:
            recorder.start()
        barrier.wait()
        yield f"the first lists of all {CLUSTERS} clusters at once: {timed(barrier.wait):.0f} s"
        commits = [seconds for _ in recorders for seconds in results.get()]
        rate, slow = len(commits) * CHANGES_A_SECOND / SECONDS, statistics.quantiles(commits, n=100)[98]
        yield f"{rate:.0f} changes a second in all: 99% of commits take under {slow:.2f} s"
        with Store(Url(url)) as store:
            yield f"the database holds {store.size() / 1e6:.0f} MB"
            for name, page in (("one cluster", "?range=1h&cluster=c0"), ("all clusters", "?range=1h")):
                running, fresh = pages.data_seconds(store, page, ReadCache())
                yield f"the overview of {name}: data in {running:.1f} s ({fresh:.1f} s with nothing kept)"
        barrier.wait()
        for recorder in recorders:
            recorder.join()

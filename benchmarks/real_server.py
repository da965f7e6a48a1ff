"""1,000 DaemonSets and 9,000 Deployments on the real API server: one pass, a quiet minute, and a flood."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from benchmarks.measuring import IS_TRIAL, ROUNDS, busy_seconds, cost, median
from kubelapse.base.times import wall_clock
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.daemonset import DAEMONSETS
from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.product import Product
from tests.tools import installed_programs
from tests.waiting import wait_for

QUIET_SECONDS, FLOOD_SECONDS = (1, 1) if IS_TRIAL else (65, 10)


def run(folder, share):
    kubectl = installed_programs("peers") / "kubectl"
    product = Product(folder)
    with ControlPlane(folder) as plane, ThreadPoolExecutor(4) as pool:
        admin, user = plane.admin, plane.new_user()
        objects.grant_bundled_role(admin, user)
        product.use(plane.write_kubeconfig(folder / "kubeconfig", user))
        namespaces = [plane.new_namespace(f"team-{number}") for number in range(int(100 * share))]
        daemonsets = [(namespace, f"ds-{number}") for namespace in namespaces for number in range(10)]
        list(pool.map(lambda place: objects.add_workload(admin, "daemonsets", *place), daemonsets))
        deployments = [(namespace, f"app-{number}") for namespace in namespaces for number in range(90)]
        list(pool.map(lambda place: objects.add_workload(admin, "deployments", *place), deployments))

        peer, fresh, known = [], [], []
        for number in range(ROUNDS):
            once = [*product.program, "collect", "--once", "--store", folder / f"once-{number}.db"]
            peer.append(cost([kubectl, "get", "ds,deploy", "-A", "-o", "json"], product.env))
            fresh.append(cost(once, product.env))
            known.append(cost(once, product.env))
        peer, fresh, known = map(median, (peer, fresh, known))
        yield f"kubectl: {peer}"
        for name, ours in (("a new store", fresh), ("the store of the pass before", known)):
            seconds, size = ours.seconds / peer.seconds, ours.megabytes / peer.megabytes
            yield f"collect --once into {name}: {ours}; {seconds:.2f} of its time, {size:.2f} of its memory"

        running = product.start("collect")
        try:
            wait_for(lambda: product.rows("coverage"))
            product.wait_until_recorded(1 if IS_TRIAL else 5)
            yield _quiet(plane, user, product, running)
            yield _flood(admin, product, daemonsets, pool)
        finally:
            product.close(quietly=True)


def _quiet(plane, user, product, running):
    def reading():
        return (
            busy_seconds(running),
            len(plane.requests_of(user)),
            product.read(lambda reader: reader.store.size()),
        )

    before = reading()
    time.sleep(QUIET_SECONDS)
    cpu, requests, growth = (after - first for after, first in zip(reading(), before, strict=True))
    return (
        f"quiet: {cpu / QUIET_SECONDS:.2%} of a core, {requests} requests, {growth} bytes more in the store"
    )


def _flood(admin, product, daemonsets, pool):
    seen, readable, numbers, done = {}, {}, count(1), threading.Event()
    end_watch = admin.watch(
        "daemonsets", None, lambda _, item: seen.setdefault(item["status"]["numberReady"], time.monotonic())
    )

    def write(worker):
        while not done.is_set():
            number = next(numbers)
            admin.set_status("daemonsets", *daemonsets[number % len(daemonsets)], numberReady=number)

    def read_new(reader):
        nonlocal since
        for row in reader.changes(RowHistory(reader, DAEMONSETS).sources, since, reader.now + 1):
            readable.setdefault(row.values.numberReady, time.monotonic())
        since = reader.clusters["test"].sealed

    since, writers = wall_clock(), [pool.submit(write, worker) for worker in range(4)]
    for seconds in (FLOOD_SECONDS, 3):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            product.read(read_new)
            time.sleep(0.05)
        done.set()
    for writer in writers:
        writer.result()
    end_watch()
    del seen[0]
    delays = [readable[number] - moment for number, moment in seen.items() if number in readable]
    return (
        f"{len(seen) / FLOOD_SECONDS:.0f} changes a second: {len(seen) - len(delays)} of {len(seen)} missed; "
        f"99% readable within {statistics.quantiles(delays, n=100)[98]:.2f} s of an independent watch"
    )

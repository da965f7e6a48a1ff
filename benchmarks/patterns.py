"""2,000 namespaces on the real API server, with a Deployment in each: without a pattern, and with one."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import IS_TRIAL, busy_seconds, cost, whole_memory
from kubelapse.kube.watching.namespace_limit import MOST_NAMESPACES
from kubelapse.model.datasets.scale import SCALES
from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.product import Product
from tests.waiting import wait_for

QUIET_SECONDS = 1 if IS_TRIAL else 30
PATTERN = ("-n", "preview-*")


def run(folder, share):
    with ControlPlane(folder) as plane, ThreadPoolExecutor(4) as pool:
        admin, whole, limited = plane.admin, plane.new_user(), plane.new_user()
        objects.grant_bundled_role(admin, whole)
        names = list(pool.map(plane.new_namespace, (f"preview-{n}" for n in range(int(2000 * share)))))
        list(pool.map(lambda name: objects.add_workload(admin, "deployments", name, "web"), names))
        yield f"no pattern: {_record(plane, whole, folder / 'all', len(names))}"
        yield f"a pattern: {_record(plane, whole, folder / 'pattern', len(names), *PATTERN)}"
        few = sorted(names)[:MOST_NAMESPACES]
        objects.grant(admin, limited, ["namespaces", "nodes"])
        list(pool.map(lambda name: objects.grant(admin, limited, ["*"], namespace=name), few))
        yield f"{len(few)} one by one: {_record(plane, limited, folder / 'each', len(few), *PATTERN)}"


def _record(plane, user, home, count, *flags):
    def recorded(reader):
        return sum(len(reader.workloads(source, 0)) for source in reader.sources_of(SCALES)) == count

    home.mkdir()
    product, started = Product(home), time.monotonic()
    product.use(plane.write_kubeconfig(home / "kubeconfig", user))
    try:
        running = product.start("collect", *flags)
        wait_for(lambda: product.read(recorded), timeout=300)
        first = time.monotonic() - started
        product.wait_until_recorded(1 if IS_TRIAL else 5)
        busy = busy_seconds(running)
        time.sleep(QUIET_SECONDS)
        quiet, recorder = (busy_seconds(running) - busy) / QUIET_SECONDS, running.processes[0]
        return (
            f"recorded in {first:.1f} s; {recorder.num_threads()} threads, {recorder.num_fds()} files, "
            f"{whole_memory(running):.0f} MB; then {quiet:.1%} of a core; "
            f"status: {cost([*product.program, 'status', *flags], product.env)}"
        )
    finally:
        product.close(quietly=True)

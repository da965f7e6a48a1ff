import pytest

from kubelapse.incidents.rules import RULES
from tests.cluster import objects
from tests.waiting import wait_for

HOLD = 3


class Scene:
    """The live cluster, and a recorder with short hold times."""

    def __init__(self, cluster, product):
        self.admin, self.namespace, self.product = cluster.admin, cluster.namespace, product
        self.kubelet = getattr(cluster, "kubelet", None)

    def record(self, hold=None, settings=None, **rules):
        holds = {rule.type: f"{HOLD}s" for rule in RULES} | {"collection_down": "1h"} | (hold or {})
        self.product.configure(
            incidents={"hold": holds, "clear_after": "1s", "stale_after": "1s"} | rules, **settings or {}
        )
        self.running = self.product.start("collect")

        def has_begun(reader):
            answered = f"{reader.sources} {reader.conditions}"
            kinds = ("deployments", "statefulsets", "cronjobs")
            return "placements" in str(reader.sources) and all(kind in answered for kind in kinds)

        wait_for(lambda: self.product.read(has_begun))

    def outlast_the_holds(self):
        self.product.wait_until_recorded(HOLD + 2)

    def nodes(self, count, prefix="node", **options):
        names = [f"{prefix}-{number}" for number in range(count)]
        for name in names:
            objects.add_node(self.admin, name, **options)
        return names

    def daemonsets(self, *names, ready=None, **options):
        for name in names:
            objects.add_workload(self.admin, "daemonsets", self.namespace, name, **options)
        for name in names if ready else ():
            self.wait_for_status(name, numberAvailable=ready)

    def deployments(self, *names, replicas=2, resource="deployments", **options):
        for name in names:
            objects.add_workload(self.admin, resource, self.namespace, name, replicas=replicas, **options)

    def pods(self, app):
        found = self.admin.items("pods", self.namespace)
        return [pod for pod in found if pod["metadata"]["labels"]["app"] == app]

    def fail(self, **by_app):
        self.kubelet.set_failure(lambda pod: by_app.get(pod["metadata"]["labels"]["app"]))

    def wait_for_status(self, name, resource="daemonsets", **wanted):
        def has_it():
            status = self.admin.get(resource, self.namespace, name)["status"]
            return all(status.get(field, 0) == value for field, value in wanted.items())

        wait_for(has_it, f"{name} to report {wanted}")

    def why(self, name, *flags):
        return self.product.json("why", f"{self.namespace}/{name}", *flags)

    def placed(self, name, node, *flags):
        return next(placed for placed in self.why(name, *flags)["nodes"] if placed["node"] == node)

    def subjects(self, *names, kind="DaemonSet"):
        return sorted(f"{kind} {self.namespace}/{name}" for name in names)


@pytest.fixture
def scene(live, product):
    return Scene(live, product)


@pytest.fixture
def bare_scene(bare, product):
    return Scene(bare, product)

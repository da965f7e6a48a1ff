"""Acts out a week in the life of a 30-node cluster, and saves it as the demo's recording."""

import tempfile
import time
from functools import partial
from pathlib import Path

from kubelapse.demo import recording
from kubelapse.model.times import DAY, HOUR, SECOND
from scripts.demo_studio import Studio
from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kubelet import Kubelet
from tests.waiting import wait_for

EVERYWHERE = {"tolerations": [{"operator": "Exists"}]}
GPU = objects.taint("nvidia.com/gpu", "true")
DAEMONSETS = {
    ("kube-system", "cilium"): ("cilium:1.16.4", EVERYWHERE),
    ("kube-system", "ebs-csi-node"): ("ebs-csi-driver:1.38.1", EVERYWHERE),
    ("kube-system", "nvidia-device-plugin"): (
        "device-plugin:0.17.0",
        EVERYWHERE | {"nodeSelector": {"pool": "gpu"}},
    ),
    ("monitoring", "node-exporter"): ("node-exporter:1.8.2", EVERYWHERE),
    ("logging", "fluent-bit"): ("fluent-bit:3.1.9", {"tolerations": [GPU]}),
    ("security", "falco"): ("falco:0.39.1", {}),
}
REPLICATED = {
    ("deployments", "kube-system", "coredns"): 2,
    ("deployments", "shop", "storefront"): 4,
    ("deployments", "shop", "checkout"): 3,
    ("deployments", "shop", "search"): 2,
    ("deployments", "batch", "nightly-report"): 0,
    ("statefulsets", "shop", "postgres"): 3,
    ("statefulsets", "monitoring", "prometheus"): 2,
}


def runs(pod, app=None, node=None, image=None):
    facts = (pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"], pod["spec"]["containers"][0]["image"])
    return all(wanted in (None, fact) for wanted, fact in zip((app, node, image), facts, strict=True))


class Story:
    def __init__(self, admin, kubelet, studio):
        self.admin, self.kubelet, self.studio = admin, kubelet, studio
        self.troubles = {}

    def set_the_stage(self):
        for namespace in ("monitoring", "logging", "security", "shop", "batch"):
            self.admin.create("namespaces", {"metadata": {"name": namespace}})
        for number in range(1, 25):
            self.add_node(f"general-{number:02}", number)
        for number in range(1, 5):
            self.add_node(f"gpu-{number:02}", number, [GPU])
        for (namespace, name), (image, pod) in DAEMONSETS.items():
            strategy = {"rollingUpdate": {"maxUnavailable": 3}}
            objects.add_workload(
                self.admin, "daemonsets", namespace, name, image, pod, updateStrategy=strategy
            )
        for (resource, namespace, name), replicas in REPLICATED.items():
            pod = {"nodeSelector": {"pool": "general"}}
            objects.add_workload(
                self.admin, resource, namespace, name, f"{name}:1.0", pod, manager="helm", replicas=replicas
            )
        self.pools = objects.add_scalable_kind(self.admin, "WorkerPool", "queue.example.com")
        objects.add_custom(self.admin, self.pools, "WorkerPool", "batch", "thumbnails", "helm", size=2)
        self.admin.set_status(self.pools, "batch", "thumbnails", size=2, pods="app=thumbnails")
        wait_for(lambda: all(one["status"].get("numberReady") for one in self.admin.items("daemonsets")))
        wait_for(lambda: all(pod["status"]["phase"] == "Running" for pod in self.admin.items("pods")))
        time.sleep(3)

    def scenes(self):
        """When, and what happens then."""
        for day in range(0, 7 * DAY, DAY):
            yield day + 6 * HOUR, partial(self.add_spot_nodes, day // DAY)
            yield day + 7 * HOUR, partial(self.traffic, storefront=8 + day // DAY % 3, workers=6)
            yield day + 11 * HOUR, partial(self.traffic, storefront=12 + day // DAY % 2, workers=9)
            yield day + 17 * HOUR, partial(self.traffic, storefront=4, workers=2)
            yield day + 18 * HOUR, partial(self.remove_spot_nodes, day // DAY)
            yield day + 20 * HOUR, partial(self.report, 3)
            yield day + 21 * HOUR, partial(self.report, 0)
        yield 1 * DAY + 9 * HOUR, partial(self.roll_out, "daemonsets", "kube-system", "cilium", "1.16.5")
        yield 2 * DAY + 13 * HOUR, partial(self.roll_out, "deployments", "shop", "checkout", "1.1")
        yield 2 * DAY + 22 * HOUR, self.studio.stop_collecting
        yield 3 * DAY + 1 * HOUR, partial(self.admin.scale, "deployments", "shop", "search", 3, "kubectl")
        yield 3 * DAY + 4 * HOUR, self.studio.start_collecting
        yield (
            4 * DAY + 12 * HOUR,
            partial(self.trouble, "bad image", "ImagePullBackOff", image="fluent-bit:3.2.0"),
        )
        yield 4 * DAY + 13 * HOUR, partial(self.roll_out, "daemonsets", "logging", "fluent-bit", "3.2.0")
        yield 4 * DAY + 16 * HOUR, partial(self.roll_out, "daemonsets", "logging", "fluent-bit", "3.2.1")
        yield (
            5 * DAY + 2 * HOUR,
            partial(self.taint, ("general-03", "general-04"), objects.taint("maintenance", "kernel")),
        )
        yield 5 * DAY + 5 * HOUR, partial(self.taint, ("general-03", "general-04"))
        upgrade = objects.taint("upgrade", "pending")
        yield 6 * DAY + 19 * HOUR, partial(self.taint, ("general-21", "general-22", "general-23"), upgrade)
        crash = partial(
            self.trouble, "out of memory", "CrashLoopBackOff", app="fluent-bit", node="general-07"
        )
        yield 6 * DAY + 23 * HOUR, crash

    def live_scenes(self):
        """These leave the cluster as they found it, so the demo can repeat them."""
        yield 10 * SECOND, partial(self.size_workers, 5)
        yield (
            25 * SECOND,
            partial(self.trouble, "blip", "ContainerCreating", app="node-exporter", node="general-11"),
        )
        yield 45 * SECOND, partial(self.trouble, "blip", None)
        yield 60 * SECOND, partial(self.size_workers, 2)

    def add_node(self, name, number, taints=()):
        labels = {"pool": name.split("-")[0], "topology.kubernetes.io/zone": f"eu-west-1{'abc'[number % 3]}"}
        objects.add_node(self.admin, name, labels, taints)

    def add_spot_nodes(self, day):
        for number in range(2 + day % 2):
            self.add_node(f"spot-{day}{number}", number)

    def remove_spot_nodes(self, day):
        for number in range(2 + day % 2):
            self.admin.delete("nodes", None, f"spot-{day}{number}")
        # As the pod garbage collector would.
        for pod in self.admin.items("pods"):
            if pod["spec"].get("nodeName", "").startswith("spot-"):
                self.admin.delete("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
        self.recount()

    def traffic(self, storefront, workers):
        self.admin.scale("deployments", "shop", "storefront", storefront, "keda")
        self.size_workers(workers)

    def size_workers(self, size):
        self.admin.scale(self.pools, "batch", "thumbnails", size, "queue-operator")
        self.studio.settle()
        self.admin.set_status(self.pools, "batch", "thumbnails", size=size)

    def report(self, replicas):
        self.admin.scale("deployments", "batch", "nightly-report", replicas, "cron-scaler")

    def roll_out(self, resource, namespace, name, version):
        objects.set_image(self.admin, resource, namespace, name, f"{name}:{version}")

    def taint(self, nodes, *taints):
        for node in nodes:
            objects.set_taints(self.admin, node, *taints)
        self.recount()

    def recount(self):
        self.studio.settle()
        for namespace, name in DAEMONSETS:
            objects.touch(self.admin, namespace, name, time.time())

    def trouble(self, name, reason, **where):
        self.troubles = troubles = self.troubles | {name: (reason, where)}
        self.kubelet.set_trouble(
            lambda pod: next((why for why, at in troubles.values() if why and runs(pod, **at)), None)
        )


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder)) as plane,
        Kubelet(plane.admin) as kubelet,
    ):
        plane.start_controllers()
        studio = Studio(plane.kubeconfig)
        story = Story(plane.admin, kubelet, studio)
        story.set_the_stage()
        studio.at(0, stretch=1)
        studio.start_collecting()
        for moment, act in sorted(story.scenes(), key=lambda scene: scene[0]):
            studio.at(moment)
            act()
        for moment, act in story.live_scenes():
            studio.at(recording.PAST + moment, stretch=3)
            act()
        studio.settle()
        recording.save(studio.frames)
        print(f"{len(studio.frames)} frames, {recording.PATH.stat().st_size // 1000} kB in {recording.PATH}")


if __name__ == "__main__":
    main()

"""Acts out a week in the life of a 30-node cluster, and saves it as the demo's recording."""

import tempfile
import time
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND
from kubelapse.demo import recording
from scripts.demo_studio import Studio
from tests.cluster import container_reports, objects, pod_statuses
from tests.cluster.admin import ApiError, path_of
from tests.cluster.containers import CRASH_LOOP, Container, Ending, Program, at_longest_back_off
from tests.cluster.control_plane import CONTROLLERS, ControlPlane
from tests.cluster.kubelet import Kubelet, write_event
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
    ("security", "falco"): ("falco:0.39.1", {"securityContext": {"seLinuxOptions": {"type": "spc_t"}}}),
}
MOST_REPLICAS = 12
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
REPLICATED = {
    ("deployments", "kube-system", "coredns"): 2,
    ("deployments", "shop", "storefront"): 4,
    ("deployments", "shop", "checkout"): 3,
    ("deployments", "shop", "search"): 2,
    ("deployments", "shop", "cart"): 1,
    ("deployments", "batch", "nightly-report"): 0,
    ("statefulsets", "shop", "postgres"): 3,
    ("statefulsets", "monitoring", "prometheus"): 2,
}


def containers(image, memory):
    return objects.containers(image, resources={"limits": {"memory": memory}})


def runs(pod, app=None, node=None, image=None, memory=None):
    [container] = pod["spec"]["containers"]
    limit = container["resources"].get("limits", {}).get("memory")
    facts = (pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"], container["image"], limit)
    return all(wanted in (None, fact) for wanted, fact in zip((app, node, image, memory), facts, strict=True))


class Story:
    def __init__(self, admin, kubelet, studio):
        self.admin, self.kubelet, self.studio = admin, kubelet, studio
        self.failures = {}

    def set_the_stage(self):
        for namespace in ("monitoring", "logging", "security", "shop", "batch"):
            team = {"team": "shop" if namespace in ("shop", "batch") else "platform"}
            self.admin.create("namespaces", {"metadata": {"name": namespace, "labels": team}})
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
            pod = {"nodeSelector": {"pool": "general"}, "containers": containers(f"{name}:1.0", "512Mi")}
            if name == "cart":
                pod["volumes"] = [{"name": "settings", "configMap": {"name": "cart-settings"}}]
            objects.add_workload(
                self.admin, resource, namespace, name, pod=pod, manager="helm", replicas=replicas
            )
        settings = {"metadata": {"name": "cart-settings", "namespace": "shop"}, "data": {"redis-url": "a"}}
        self.admin.create("configmaps", settings, "helm")
        self.release("2.2.0")
        strategy = {"rollingUpdate": {"maxUnavailable": 1}}
        self.admin.patch("deployments", "shop", "checkout", {"spec": {"strategy": strategy}}, "helm")
        objects.add_autoscaler(self.admin, "shop", "storefront", 4, MOST_REPLICAS)
        self.autoscale(4, 4)
        # It has a disk on this node, so it cannot move.
        ledger = {"nodeSelector": {"kubernetes.io/hostname": "general-15"}}
        objects.add_workload(
            self.admin, "statefulsets", "shop", "ledger", "ledger:2.4", ledger, manager="helm", replicas=1
        )
        vault = {"nodeName": "general-24"}
        objects.add_workload(
            self.admin, "deployments", "security", "vault", "vault:1.18", vault, manager="helm", replicas=1
        )
        budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "vault"}}}
        self.admin.create(
            "poddisruptionbudgets", {"metadata": {"name": "vault", "namespace": "security"}, "spec": budget}
        )
        self.backups = objects.add_cron_job(self.admin, "shop", "backup", "@every 24h")
        self.pools = objects.add_scalable_kind(self.admin, "WorkerPool", "queue.example.com")
        objects.add_custom(self.admin, self.pools, "WorkerPool", "batch", "thumbnails", "helm", size=2)
        self.admin.set_status(self.pools, "batch", "thumbnails", size=2, pods="app=thumbnails")
        wait_for(
            lambda: all(
                daemonset["status"].get("numberReady") for daemonset in self.admin.items("daemonsets")
            )
        )
        wait_for(lambda: all(pod["status"]["phase"] == "Running" for pod in self.admin.items("pods")))
        time.sleep(3)

    def scenes(self):
        """The day and hour of each, what happens then, and with what."""
        for day in range(7):
            yield day, 6, self.add_spot_nodes, day
            yield day, 7, self.traffic, 8 + day % 3, 6
            yield day, 11, self.traffic, 12 + day % 2, 9
            yield day, 17, self.traffic, 4, 2
            yield day, 18, self.remove_spot_nodes, day
            yield day, 20, self.report, 3
            yield day, 21, self.report, 0
            yield day, 22.3, self.start_backup, day
            yield day, 22.5 + day / 30, self.end_backup, day, (137, "OOMKilled") if day == 5 else ()
        yield 0, 14, self.kill_node, "general-15"
        yield 0, 16, self.revive_node, "general-15"
        yield 1, 9, self.roll_out, "daemonsets", "kube-system", "cilium", "1.16.5"
        yield 1, 14, self.select_nodes, {"kubernetes.io/os": "linx"}
        yield 1, 14.7, self.select_nodes, None
        yield 2, 2, self.start_drain, "general-24"
        yield 2, 5, self.finish_drain, "general-24"
        yield 2, 13, self.roll_out, "deployments", "shop", "checkout", "1.1"
        yield 2, 22, self.studio.stop_collecting
        yield 3, 1, self.admin.scale, "deployments", "shop", "search", 3, "kubectl"
        yield 3, 4, self.studio.start_collecting
        for turn in range(12):
            yield 3, 14 + turn / 30, self.fight, turn
        yield 4, 12, partial(self.failure, "bad image", "ImagePullBackOff", image="fluent-bit:3.2.0")
        yield 4, 13, self.roll_out, "daemonsets", "logging", "fluent-bit", "3.2.0"
        yield 4, 16, self.roll_out, "daemonsets", "logging", "fluent-bit", "3.2.1"
        yield (
            4,
            21.5,
            partial(self.failure, "limit", pod_statuses.OUT_OF_MEMORY, app="checkout", memory="256Mi"),
        )
        yield 4, 22, self.limit_memory, "256Mi"
        yield 4, 23.5, self.limit_memory, "512Mi"
        yield 5, 2, self.enforce_pod_security, "baseline"
        yield 5, 9, self.enforce_pod_security, None
        yield 6, 19.5, partial(self.failure, "search", pod_statuses.EXITED, image="search:2.0")
        yield 6, 19.6, partial(self.failure, "storefront", pod_statuses.NO_SUCH_TAG, image="storefront:2.0")
        yield 6, 20.2, self.release, "2.3.0", "2.0"
        yield 6, 20.9, self.release, "2.2.0", "1.0"
        yield 6, 23.3, self.release, "2.2.1", None, {"redis-url": "b"}
        upgrade = objects.taint("upgrade", "pending")
        yield 6, 19, self.taint, ("general-21", "general-22", "general-23"), upgrade
        moment = 6 * DAY + 23 * HOUR
        looping = at_longest_back_off(CRASH_LOOP, moment)
        yield 6, 23, partial(self.show_container, looping, moment, app="fluent-bit", node="general-07")

    def crash_loop_scenes(self):
        """The cart's only pod crashes for the week's last 40 minutes. It last ran about a minute ago."""
        program = Program(Ending.EXIT, lives=8 * SECOND)
        last = next(one for one in Container(program).states() if one.back_off and one.since > 37 * MINUTE)
        container = Container(program, began=recording.PAST - MINUTE - last.since)
        # The pod is in its first state, running, already.
        for state in takewhile(
            lambda state: state.since < recording.PAST, islice(container.states(), 1, None)
        ):
            yield state.since, partial(self.show_container, container, state.since, app="cart")

    def live_scenes(self):
        """These leave the cluster as they found it, so the demo can repeat them."""
        yield 10 * SECOND, partial(self.size_workers, 5)
        yield (
            25 * SECOND,
            partial(self.failure, "blip", "ContainerCreating", app="node-exporter", node="general-11"),
        )
        yield 45 * SECOND, partial(self.failure, "blip", None)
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
        self.collect_orphans()

    def collect_orphans(self):
        """As the pod garbage collector would."""
        nodes = {None, *(node["metadata"]["name"] for node in self.admin.items("nodes"))}
        for pod in self.admin.items("pods"):
            if pod["spec"].get("nodeName") not in nodes:
                with suppress(ApiError):
                    self.admin.delete("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
        self.recount()

    def kill_node(self, name):
        self.failure("dead node", "ContainerStatusUnknown", node=name)
        objects.set_ready(self.admin, name, False)
        self.recount()

    def revive_node(self, name):
        objects.set_ready(self.admin, name, True)
        self.failure("dead node", None)
        self.recount()

    def select_nodes(self, selector):
        patch = {"spec": {"template": {"spec": {"nodeSelector": selector}}}}
        self.admin.patch("daemonsets", "monitoring", "node-exporter", patch, "kubectl-edit")

    def start_drain(self, name):
        self.admin.patch("nodes", None, name, {"metadata": {"finalizers": ["karpenter.sh/termination"]}})
        self.admin.delete("nodes", None, name)
        self.taint([name], objects.taint("karpenter.sh/disrupted"))

    def finish_drain(self, name):
        patch = {"spec": {"template": {"spec": {"nodeName": "general-20"}}}}
        self.admin.patch("deployments", "security", "vault", patch, "kubectl-edit")
        self.studio.settle()
        self.admin.patch("nodes", None, name, {"metadata": {"finalizers": None}})
        self.add_node("general-25", 25)
        self.collect_orphans()

    def enforce_pod_security(self, level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        self.admin.patch("namespaces", None, "security", {"metadata": {"labels": labels}})
        self.recount()

    def limit_memory(self, limit):
        patch = {"spec": {"template": {"spec": {"containers": containers("checkout:1.1", limit)}}}}
        self.admin.patch("deployments", "shop", "checkout", patch, "argocd-controller")

    def fight(self, turn):
        if turn % 2:
            self.admin.patch(
                "deployments", "shop", "checkout", {"spec": {"replicas": 3}}, "argocd-controller"
            )
        else:
            self.admin.scale("deployments", "shop", "checkout", 6, "kube-controller-manager")

    def traffic(self, wanted, workers):
        """The test cluster has no metrics, so the story plays the autoscaler's part."""
        before = self.admin.get("deployments", "shop", "storefront")["spec"]["replicas"]
        self.admin.scale(
            "deployments", "shop", "storefront", min(wanted, MOST_REPLICAS), "kube-controller-manager"
        )
        self.autoscale(before, wanted)
        self.size_workers(workers)

    def autoscale(self, before, wanted):
        """The load is the one at which the default target of 80% asks for `wanted`."""
        load = {
            "type": "Resource",
            "resource": {"name": "cpu", "current": {"averageUtilization": 80 * wanted // before}},
        }
        replicas, is_held = min(wanted, MOST_REPLICAS), wanted > MOST_REPLICAS
        objects.set_autoscaler_status(
            self.admin, "shop", "storefront", replicas, is_held, currentMetrics=[load]
        )

    def size_workers(self, size):
        self.admin.scale(self.pools, "batch", "thumbnails", size, "queue-operator")
        self.studio.settle()
        self.admin.set_status(self.pools, "batch", "thumbnails", size=size)

    def report(self, replicas):
        self.admin.scale("deployments", "batch", "nightly-report", replicas, "cron-scaler")

    def start_backup(self, day):
        """The story plays the CronJob controller, whose clock is not the story's."""
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "controller": True}
        metadata = {"name": f"backup-{29_530_000 + day * 1440}", "namespace": "shop"}
        metadata["ownerReferences"] = [owner | {"uid": self.backups["metadata"]["uid"]}]
        pod = {"containers": containers("backup:1.4", "1Gi"), "nodeSelector": {"pool": "general"}}
        self.failure("backup", None)
        job = self.admin.create("jobs", {"metadata": metadata, "spec": objects.job_spec("backup", pod)})
        self.admin.set_status(
            "cronjobs", "shop", "backup", lastScheduleTime=job["metadata"]["creationTimestamp"]
        )
        self.outlast_the_second()

    def end_backup(self, day, failure):
        self.failure("backup", pod_statuses.ended(*failure), app="backup")
        name = f"backup-{29_530_000 + day * 1440}"
        wait_for(lambda: self.admin.get("jobs", "shop", name)["status"].get("conditions"))
        self.outlast_the_second()

    def outlast_the_second(self):
        """The server cuts its times to the second, and a run's must fall into their own scene."""
        self.studio.settle()
        time.sleep(1)

    def roll_out(self, resource, namespace, name, version):
        patch = {"containers": [{"name": "main", "image": f"{name}:{version}"}]}
        body = {"spec": {"template": {"spec": patch}}}
        self.admin.request(
            "PATCH", f"{path_of(resource, namespace, name)}?fieldManager=helm", body, STRATEGIC_MERGE
        )

    def release(self, chart, version=None, settings=None):
        """Writes as `helm upgrade shop` does."""
        labels = {"helm.sh/chart": f"shop-{chart}"}
        marks = {"metadata": {"labels": labels, "annotations": {"meta.helm.sh/release-name": "shop"}}}
        self.admin.patch("configmaps", "shop", "cart-settings", marks | {"data": settings or {}}, "helm")
        for name in ("storefront", "search", "cart"):
            self.admin.patch("deployments", "shop", name, marks, "helm")
        for name in ("storefront", "search") if version else ():
            self.roll_out("deployments", "shop", name, version)

    def taint(self, nodes, *taints):
        for node in nodes:
            objects.set_taints(self.admin, node, *taints)
        self.recount()

    def recount(self):
        self.studio.settle()
        for namespace, name in DAEMONSETS:
            objects.touch(self.admin, namespace, name, time.time())

    def show_container(self, container, moment, **where):
        """Writes a pod's status in place of the kubelet, whose clock is not the story's."""
        self.failure(str(where), "Hung", **where)
        [pod] = (pod for pod in self.admin.items("pods") if "nodeName" in pod["spec"] and runs(pod, **where))
        status = container_reports.pod_status(container, pod, moment)
        del status["startTime"]
        self.admin.set_status("pods", pod["metadata"]["namespace"], pod["metadata"]["name"], **status)
        for event in container_reports.events(container, pod, moment):
            write_event(self.admin, event)

    def failure(self, name, reason, **where):
        self.failures = failures = self.failures | {name: (reason, where)}
        self.kubelet.set_failure(
            lambda pod: next((why for why, at in failures.values() if why and runs(pod, **at)), None)
        )


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder)) as plane,
        Kubelet(plane.admin) as kubelet,
    ):
        plane.start_controllers(
            CONTROLLERS.replace("horizontalpodautoscaling,", "disruption,").replace("cronjob,", "")
        )
        studio = Studio(plane.kubeconfig)
        story = Story(plane.admin, kubelet, studio)
        story.set_the_stage()
        studio.at(0, stretch=1)
        studio.start_collecting()
        for day, hour, act, *arguments in sorted(story.scenes(), key=lambda scene: scene[:2]):
            studio.at(day * DAY + int(hour * HOUR))
            act(*arguments)
        for moment, act in story.crash_loop_scenes():
            studio.at(moment, stretch=1)
            act()
        for moment, act in story.live_scenes():
            studio.at(recording.PAST + moment, stretch=3)
            act()
        studio.settle()
        recording.save(studio.frames)
        print(f"{len(studio.frames)} frames, {recording.PATH.stat().st_size // 1000} kB in {recording.PATH}")


if __name__ == "__main__":
    main()

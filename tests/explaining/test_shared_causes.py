"""One cause is one incident, whatever kinds of workload it hurts."""

import json
import threading
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from kubelapse.answers.json_form import as_json
from kubelapse.base.intervals import Interval
from kubelapse.base.times import HOUR, MINUTE
from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.collectors.replicasets import Link
from kubelapse.history.incidents.incident_history import incidents_during, open_incidents
from kubelapse.history.workloads.why import explain
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.causes.causes import ContainerExited, ContainerWaiting
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.pipeline.observations import Reported
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.mutes import add_mute
from kubelapse.store.reader import Reader
from tests.cluster import objects, pod_statuses
from tests.cluster.control_plane import CONTROLLERS, ControlPlane
from tests.cluster.kubelet import Kubelet
from tests.cluster.proxy import Proxy
from tests.compatibility.outputs import receiving_pager
from tests.dashboard.reading import Page
from tests.explaining.conftest import Scene
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, NODES, POD_SCOPE, deployment, node, replica, run_to, watch_replicas


@pytest.fixture
def full_scene(product, tmp_path_factory):
    """With the node lifecycle, eviction and disruption controllers, and a stand-in for the metrics API.

    The nodes in `alive` renew their leases. Every pod uses `cpu` millicores.
    """
    with (
        ControlPlane(tmp_path_factory.mktemp("full")) as plane,
        Kubelet(plane.admin) as plane.kubelet,
        Proxy(plane.admin) as metrics,
    ):
        plane.namespace = plane.new_namespace("shop")
        scene, stop = Scene(plane, product), threading.Event()
        scene.alive, scene.cpu = set(), 0

        def answer(request):
            if "metrics.k8s.io" not in request.path:
                return False
            usage = [{"name": "main", "usage": {"cpu": f"{scene.cpu}m"}}]
            pods = [
                {"metadata": pod["metadata"], "timestamp": _now(), "window": "0s", "containers": usage}
                for pod in scene.pods("web")
            ]
            listed = {"kind": "PodMetricsList", "apiVersion": "metrics.k8s.io/v1beta1", "items": pods}
            return request.reply(listed, Content_Type="application/json")

        def beat():
            while not stop.wait(0.5):
                for name in list(scene.alive):
                    plane.admin.patch("leases", "kube-node-lease", name, {"spec": {"renewTime": _now(".%f")}})

        metrics.intercept = answer
        plane.start_controllers(
            f"{CONTROLLERS},nodelifecycle,taint-eviction-controller,disruption",
            "--node-monitor-period=1s",
            "--node-monitor-grace-period=8s",
            "--horizontal-pod-autoscaler-cpu-initialization-period=0s",
            "--node-eviction-rate=10",
            f"--kubeconfig={plane.write_kubeconfig(plane.folder / 'metrics.yaml', server=metrics.server)}",
        )
        product.use(plane.kubeconfig)
        thread = threading.Thread(target=beat)
        thread.start()
        yield scene
        stop.set()
        thread.join()
        product.close()


def _now(fraction=""):
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S{fraction}Z}"


def living_nodes(scene, count, prefix, **labels):
    for number in range(count):
        lease = {"metadata": {"name": f"{prefix}-{number}", "namespace": "kube-node-lease"}}
        scene.admin.create("leases", lease | {"spec": {"renewTime": _now(".%f")}})
        scene.alive.add(f"{prefix}-{number}")
    return scene.nodes(count, prefix, labels=labels)


def test_the_real_node_lifecycle_controller_and_one_incident_for_all_that_dead_nodes_take(full_scene):
    scene, product = full_scene, full_scene.product
    dying = living_nodes(scene, 2, "blue", pool="blue")
    living_nodes(scene, 4, "green", pool="green")
    evicted_soon = [
        {
            "key": "node.kubernetes.io/unreachable",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 1,
        }
    ]
    pinned = {"nodeSelector": {"pool": "blue"}}
    scene.daemonsets("a", "b", "c", ready=6)
    scene.deployments("cart", "search", pod=pinned)
    scene.deployments("evicted", pod=pinned | {"tolerations": evicted_soon})
    scene.deployments("db", resource="statefulsets", pod=pinned)
    scene.deployments("broken", pod={"nodeSelector": {"pool": "green"}})
    wait_for(lambda: sum(pod["status"]["phase"] == "Running" for pod in scene.admin.items("pods")) == 28)
    with receiving_pager() as pager:
        scene.record(
            settings={"notifications": [{"name": "pager", "url": f"json://127.0.0.1:{pager.server_port}"}]}
        )
        product.wait_for_row("pods", workload="db")

        scene.alive -= set(dying)
        scene.kubelet.set_failure(
            lambda pod: (
                "Hung"
                if pod["spec"]["nodeName"] in dying
                else pod_statuses.EXITED
                if "broken" in pod["metadata"]["name"]
                else None
            )
        )

        incident = product.wait_for_incident(
            lambda found: len(found["workloads"]) == 7 and found["nodes"] == dying
        )
        product.wait_for_row("pods", workload="evicted", state="pending")
        scene.outlast_the_holds()
        wait_for(lambda: len(pager.received) >= 2)

    assert [found["workloads"] for found in product.incidents() if found["id"] != incident["id"]] == [
        ["Deployment shop/broken"]
    ]
    [message] = [body for _, body in pager.received if incident["id"] in body]
    for words in (
        *dying,
        "The nodes are all in pool blue.",
        *(name.split()[1] for name in incident["workloads"]),
    ):
        assert words in message
    assert [cause["reason"] for cause in json.loads(incident["causes"])] == ["NodeNotReady"]

    def is_muted_by(*types):
        reader = product.read(lambda reader: Reader(reader.store, FULL_ACCESS))
        add_mute(reader.store, reader.now, reader.now + HOUR, "", Pattern(types=types), "")
        return next(
            found
            for found in open_incidents(Reader(reader.store, FULL_ACCESS), EVERYTHING, reader.now)
            if found.id == incident["id"]
        ).values.muted

    assert not is_muted_by("nodes_lacking")
    assert is_muted_by("nodes_lacking", "replicas_short")
    scene.running.stop()
    scene.record()
    scene.outlast_the_holds()
    assert [
        (len(found["workloads"]), found["clearSince"]) for found in product.incidents() if found["nodes"]
    ] == [(7, "")]
    assert len(product.incidents()) == 2


def test_the_real_autoscaler_and_disruption_controllers(full_scene):
    scene, product, admin = full_scene, full_scene.product, full_scene.admin
    living_nodes(scene, 1, "node")
    scene.deployments(
        "web",
        replicas=1,
        pod={"containers": objects.containers("app:1", resources={"requests": {"cpu": "100m"}})},
    )
    scene.wait_for_status("web", "deployments", readyReplicas=1)
    scene.cpu = 240
    objects.add_autoscaler(admin, "shop", "web", 1, 2)
    target = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}
    admin.patch(
        "horizontalpodautoscalers",
        "shop",
        "web",
        {"spec": {"metrics": [{"type": "Resource", "resource": target}]}},
    )
    scene.record()

    held = product.wait_for_incident(type="autoscaler_held")
    assert "more than the maximum of 2 (CPU 240% of a 70% target)" in held["cause"]
    last = product.wait_for_state("autoscalers", "web", currentReplicas=2, state="held")
    assert json.loads(last["metrics"]) == [{"name": "cpu", "current": "240%", "target": "70%"}]
    rows, scene.cpu = len(product.rows("autoscalers")), 300
    wait_for(
        lambda: (
            '"averageUtilization": 300' in json.dumps(admin.get("horizontalpodautoscalers", "shop", "web"))
        )
    )
    product.wait_until_recorded(1)
    assert len(product.rows("autoscalers")) == rows
    assert (
        "CPU 240% of a 70% target"
        in product.read(lambda reader: Page(reader.store, "scale?workload=shop/web")).bars("Autoscaler")[-1][
            1
        ]
    )

    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}
    admin.create("poddisruptionbudgets", {"metadata": {"name": "keep", "namespace": "shop"}, "spec": budget})
    admin.patch("nodes", None, "node-0", {"metadata": {"finalizers": ["karpenter.sh/termination"]}})
    admin.delete("nodes", None, "node-0")
    pod = min(pod["metadata"]["name"] for pod in scene.pods("web"))

    drain = product.wait_for_incident(type="stuck_drain")
    assert (
        f"the PodDisruptionBudget shop/keep allows no disruption of pod {pod} of Deployment shop/web"
        in drain["cause"]
    )
    admin.patch("poddisruptionbudgets", "shop", "keep", {"spec": {"minAvailable": 0}})
    product.wait_for_incident(
        lambda found: "UTC, and the finalizer karpenter.sh/termination holds the node" in found["cause"]
    )


def test_a_full_cluster_and_a_bad_image_are_one_incident_each_beside_a_workloads_own(scene):
    product = scene.product
    scene.nodes(1, cpu="1")
    big = {"containers": objects.containers("app:1", resources={"requests": {"cpu": "4"}})}
    scene.kubelet.set_failure(
        lambda pod: {
            "typo:1": "ImagePullBackOff",
            "other:1": "ErrImagePull",
            "crash:1": pod_statuses.EXITED,
        }.get(pod["spec"]["containers"][0]["image"])
    )
    scene.daemonsets("big-agent", pod=big), scene.deployments("big-1", "big-2", pod=big)
    scene.daemonsets("typo-agent", image="typo:1"), scene.deployments("typo-1", "typo-2", image="typo:1")
    scene.deployments("other", image="other:1"), scene.deployments("crash-1", "crash-2", image="crash:1")
    scene.record()

    wait_for(lambda: sum(len(found["workloads"]) for found in product.incidents()) >= 9)

    groups = sorted(
        " ".join(sorted(name.partition("/")[2] for name in found["workloads"]))
        for found in product.incidents()
    )
    assert groups == ["big-1 big-2 big-agent", "crash-1", "crash-2", "other", "typo-1 typo-2 typo-agent"]


def test_one_policy_is_one_incident(scene):
    scene.nodes(1)
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    scene.admin.patch("namespaces", None, scene.namespace, {"metadata": {"labels": labels}})
    host = {"hostPID": True}
    scene.daemonsets("agent", pod=host), scene.deployments("web", pod=host)
    scene.deployments("db", pod=host, resource="statefulsets")
    scene.record()

    incident = scene.product.wait_for_incident(lambda found: len(found["workloads"]) == 3)

    assert "violates PodSecurity" in incident["cause"]
    assert len(scene.product.incidents()) == 1


def test_an_incident_stays_open_until_the_cause_that_follows_it_has_one(stage):
    watch_replicas(stage, [deployment("web", 0, 1)], [replica("web", "a", "n1", "Error")], nodes=[node("n1")])
    run_to(stage, 20).change(node("n1", ready=False), scope=NODES)

    def open_at(minute):
        found = open_incidents(
            Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, stage.start + minute * MINUTE
        )
        return sorted((one.values.node_names, one.values.stage) for one in found)

    run_to(stage, 40)

    assert [open_at(minute) for minute in (29, 39)] == [[((), "open")], [(("n1",), "open")]]


def test_a_closed_incident_tells_of_its_cause_and_not_of_its_recovery(stage):
    watch_replicas(stage, [deployment("web", 0, 1)], [replica("web", "a", "n1", "OOMKilled")])
    run_to(stage, 40).change(replica("web", "a", "n1", "ContainerCreating"), scope=POD_SCOPE)
    run_to(stage, 41).change(replica("web", "a", "n1"), scope=POD_SCOPE).change(
        deployment("web", 1, 1), scope=DEPLOYMENTS
    )
    run_to(stage, 50)

    [incident] = incidents_during(
        Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, Interval(stage.start, stage.clock())
    )

    assert (incident.values.stage, "OOMKilled" in incident.values.cause) == ("closed", True)
    assert as_json(incident)["causes"] == [{"reason": "OOMKilled", "detail": None}]


NO_IMAGE = ContainerWaiting("ImagePullBackOff", "main", "app:1", "")


def opened(stage):
    return incidents_during(
        Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, Interval(stage.start, stage.clock())
    )


@pytest.mark.parametrize("restarts", [False, True])
def test_a_shortage_whose_cause_keeps_changing_is_an_incident_after_its_hold(stage, restarts):
    for turn, failure in enumerate(("Error", NO_IMAGE) * 2):
        watch_replicas(
            stage.stop().restart() if restarts else stage,
            [deployment("web", 0, 1)],
            [replica("web", "a", "n1", failure)],
        )
        run_to(stage, 3 * turn + 3)

    assert [(one.values.opened - stage.start) // MINUTE for one in opened(stage)] == [10]


@pytest.mark.parametrize(
    ("replacement", "nodes"), [({}, ("dead",)), ({"created": HOUR}, ()), ({"owner": "uid-set-new"}, ())]
)
def test_a_dead_node_is_blamed_only_for_the_pod_that_replaces_its_own(stage, replacement, nodes):
    pods = [replica("web", "old", "dead", deadline=1), replica("web", "new", "", **replacement)]
    watch_replicas(stage, [deployment("web", 0, 1)], pods, nodes=[node("dead", ready=False)])
    stage.change(Record("uid-set-new", "ns", "new", None, Link("uid-web", "", 0)), scope=Scope(REPLICASETS))

    assert [one.values.node_names for one in opened(run_to(stage, 12))] == [nodes]


def test_a_pods_own_failure_shows_through_a_node_whose_kubelet_is_alive(stage):
    crash = ContainerExited("CrashLoopBackOff", "main", 137, "OOMKilled")
    sick = node("n1", ready=False, kubelet_says="PLEG is not healthy")
    run_to(
        watch_replicas(stage, [deployment("web", 0, 1)], [replica("web", "a", "n1", crash)], nodes=[sick]), 12
    )

    [incident] = opened(stage)
    [(_, _, pod, *_)] = explain(
        Reader(stage.store, FULL_ACCESS, stage.clock), incident.values.affected[0], stage.clock()
    ).members
    assert (incident.values.node_names, "OOMKilled" in incident.values.cause) == ((), True)
    assert "OOMKilled" in pod.detail and "PLEG" in pod.detail


def test_a_shared_incident_stays_as_it_is_while_pods_cannot_be_listed(stage):
    names = ("a", "b")
    watch_replicas(
        stage,
        [deployment(name, 0, 1) for name in names],
        [replica(name, name, "n1", NO_IMAGE) for name in names],
    )
    refusal = CollectorCondition(POD_SCOPE, ConditionState.NOT_PERMITTED)
    run_to(stage, 12).lose_watch(POD_SCOPE).apply(Reported(stage.clock(), refusal))

    assert [(one.values.stage, len(one.values.affected)) for one in opened(run_to(stage, 40))] == [
        ("open", 2)
    ]


def test_a_workload_made_again_does_not_inherit_a_rollout_and_its_replicasets_raise_nothing(stage):
    watch_replicas(stage, [deployment("web", 3, template="1")], [])
    stage.at(MINUTE).change(deployment("web", 3, template="2", generation=2), scope=DEPLOYMENTS)
    stage.delete("uid-web", DEPLOYMENTS).change(
        replace(deployment("web", 0, statusReplicas=0), uid="again"), scope=DEPLOYMENTS
    )
    stage.change(deployment("web-1", 0, statusReplicas=0, owner="Deployment/web"), scope=Scope(REPLICASETS))

    [incident] = opened(run_to(stage, 20))

    assert ("rollout" in str(incident.lines), len(incident.values.affected)) == (False, 1)

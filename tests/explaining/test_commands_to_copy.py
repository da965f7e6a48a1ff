import shlex

from tests.cluster import objects, pod_statuses
from tests.collecting.peers import kubectl


def test_the_real_kubectl_runs_each_command_though_the_cluster_has_another_name(scene):
    scene.nodes(1)
    scene.fail(typo=pod_statuses.NO_CONFIG_MAP)
    scene.deployments("typo", replicas=1)
    scene.deployments("big", replicas=1, pod={"nodeSelector": {"no": "such"}})
    objects.add_autoscaler(scene.admin, scene.namespace, "big", 1, 2)
    scene.record(settings={"cluster_name": "renamed"})

    wanted = ("pod typo-", "pod big-", "hpa big")
    for words in wanted:
        found = scene.product.wait_for_incident(lambda row, words=words: words in row["commands"])
        [incident] = [other for other in scene.product.json("incidents") if other["id"] == found["id"]]
        assert incident["title"].count("in renamed") == 1
        assert all(kubectl(scene.product, *shlex.split(command)[1:]) for command in incident["commands"])

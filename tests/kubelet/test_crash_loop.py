"""The test kubelet's crash loops, under the real controllers."""

from itertools import groupby

from kubelapse.base.times import SECOND
from tests.cluster import objects
from tests.cluster.containers import Ending, Program
from tests.waiting import wait_for


def start_deployment(live):
    objects.add_node(live.admin, "node-0")
    objects.add_workload(live.admin, "deployments", live.namespace, "web", replicas=1)


def wait_for_container(live, condition):
    def matching():
        pods = live.admin.items("pods", live.namespace)
        return [one for pod in pods for one in pod["status"].get("containerStatuses", ()) if condition(one)]

    return wait_for(matching)[0]


def test_a_deployment_is_available_at_each_restart_and_down_in_between(live, product):
    def stretches():
        rows = product.rows("scales", name="web")
        return [is_up for is_up, _ in groupby(row["availableReplicas"] == "1" for row in rows)]

    product.start("collect")
    product.wait_until_recorded()
    live.kubelet.set_failure(lambda pod: Program(Ending.EXIT, 10 * SECOND, exit_code=3), speed=15)
    start_deployment(live)

    container = wait_for_container(live, lambda one: one["restartCount"] >= 4 and "waiting" in one["state"])
    assert container["lastState"]["terminated"]["exitCode"] == 3
    wait_for(lambda: stretches().count(True) >= 3 and not stretches()[-1])
    assert "code 3" in product.wait_for_row("pods", workload="web", reason="CrashLoopBackOff")["detail"]
    [event] = [event for event in live.admin.items("events", live.namespace) if event["reason"] == "BackOff"]
    assert event["count"] > 3
    assert event["lastTimestamp"] > event["firstTimestamp"]


def test_a_plain_crash_loop_is_at_its_longest_back_off_and_keeps_its_count_when_mended(live):
    live.kubelet.set_failure(lambda pod: "CrashLoopBackOff")
    start_deployment(live)
    looping = wait_for_container(live, lambda one: "waiting" in one["state"])
    live.kubelet.set_failure()
    mended = wait_for_container(live, lambda one: one["ready"])

    assert looping["state"]["waiting"]["message"].startswith("back-off 5m0s")
    assert looping["lastState"]["terminated"]["reason"] == "OOMKilled"
    assert (looping["restartCount"], mended["restartCount"]) == (6, 7)
    assert mended["lastState"] == looping["lastState"]

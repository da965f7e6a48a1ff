"""What one look at a release says, on exact timelines."""

import pytest
from msgspec.structs import replace

from kubelapse.answers.questions import ReadinessQuestion
from kubelapse.answers.readiness import answer
from kubelapse.answers.request import Request
from kubelapse.base.times import MINUTE, SECOND, format_time
from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS, REPLICASETS
from kubelapse.history.figures.targets import Targets
from kubelapse.history.workloads.images import Image, parse_image
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.records import Scope
from kubelapse.store.reader import Reader
from tests.cluster.containers import CRASH_LOOP, Ending, Program
from tests.simulation import Simulated, Simulation
from tests.stage import START
from tests.waiting import free_port
from tests.world import (
    DEPLOYMENTS,
    POD_SCOPE,
    STATEFULSETS,
    deployment,
    lose_all,
    node,
    replica,
    watch_replicas,
)

every_kind = pytest.mark.parametrize("kind", ["DaemonSet", "Deployment", "StatefulSet", "Pool"])


def look(stage, **asked):
    question = ReadinessQuestion(**asked)
    request = Request(Reader(stage.store, FULL_ACCESS, stage.clock), question, None, Targets(()))
    return answer(request, question).answer.verdicts


def web(stage, **asked):
    return look(stage, names=["ns/web"], **asked)[0]


def minute(number):
    return format_time(START + int(number * MINUTE))


def watch(stage, deployments, pods):
    for kind in BUILT_IN_KINDS:
        stage.watch(scope=Scope(kind))
    return later(watch_replicas(stage, deployments, pods, nodes=[node("n")]))


def later(stage):
    stage.clock.now += MINUTE
    return stage.apply()


@every_kind
def test_one_restart_interrupts_a_soak_and_is_no_crash_loop(stage, kind):
    once = Program(Ending.EXIT, lives=20 * SECOND, failures=1)
    Simulation(stage, [Simulated(kind, "web", [{1: once}])]).run_to(3)

    interrupted = web(stage, steady_since=minute(1.2), fail_fast=True, began=minute(0.5))

    assert (interrupted.ready, interrupted.failed) == (False, False)
    assert interrupted.detail.startswith("web-0 restarted: container main exited with code 1")
    assert web(stage, steady_since=minute(2), fail_fast=True, began=minute(0.5)).ready


@every_kind
@pytest.mark.parametrize(
    "program", [CRASH_LOOP, Program(Ending.LIVENESS_KILL, 11 * MINUTE)], ids=["oom", "probe"]
)
def test_a_crash_loop_that_begins_during_the_wait_fails_with_its_cause(stage, kind, program):
    Simulation(stage, [Simulated(kind, "web", [{1: program}])]).run_to(3 if program is CRASH_LOOP else 35)

    found = web(stage, fail_fast=True, began=minute(0.5))

    assert (found.failed, web(stage).failed) == (True, False)
    assert ("OOMKilled" if program is CRASH_LOOP else "liveness probe") in found.detail


@every_kind
def test_a_crash_loop_from_before_counts_only_once_the_expected_image_is_there(stage, kind):
    Simulation(stage, [Simulated(kind, "web", [{-30: CRASH_LOOP}])]).run_to(1)

    failed = [web(stage, fail_fast=True, images=[image]).failed for image in ("web:2", "other:2", "web:1")]

    assert failed == [False, False, True]
    # With no image to go by, only a built-in kind says that these pods have its present template.
    assert web(stage, fail_fast=True).failed == (kind != "Pool")


def test_restarts_of_long_ago_are_no_crash_loop(stage):
    recovered = Program(Ending.EXIT, lives=SECOND, failures=5)
    Simulation(stage, [Simulated("Deployment", "web", [{-30: recovered}])]).run_to(1)

    found = web(stage, fail_fast=True, began=minute(0.5), images=["web:1"])

    assert (found.ready, found.restarts) == (True, 5)


def test_what_fell_between_two_looks_interrupts_a_soak(stage):
    records = [deployment("web", 1, 1)], [replica("web", "a", "n")]
    watch(stage, *records)

    def interruption(*steps):
        since = format_time(stage.clock())
        for step in steps:
            stage.clock.now += SECOND
            step()
        assert web(later(stage)).ready
        return web(stage, steady_since=since).detail

    def change(record, scope=POD_SCOPE):
        return lambda: stage.change(record, scope=scope)

    assert interruption() == "1 of 1 available"
    assert "not observed" in interruption(lambda: lose_all(stage), lambda: watch(stage, *records))
    assert "was unready" in interruption(change(replica("web", "a", "n", "NotReady")), change(records[1][0]))
    assert "was short" in interruption(*(change(deployment("web", up, 1), DEPLOYMENTS) for up in (0, 1)))
    assert "b is a new pod" in interruption(change(replica("web", "b", "n")))


def test_a_selector_is_not_ready_while_a_kind_is_out_of_sight(stage):
    watch(stage, [deployment("web", 1, 1, labels='{"app":"shop"}')], [replica("web", "a", "n")])
    old = deployment("web-old", 0, 0, labels='{"app":"shop"}', owner="Deployment/web")
    later(stage.change(old, scope=Scope(REPLICASETS)))
    assert [found[:2] for found in look(stage, selector="app=shop")] == [("ns/web", True)]

    later(stage.lose_watch(STATEFULSETS))

    assert [found.ready for found in look(stage, selector="app=shop")] == [True, False]


def test_each_image_speaks_for_its_own_repository(stage):
    images = {"web": '["app:2","proxy:1"]', "jobs": '["app:1"]', "db": '["db:1"]'}
    pods = [replica(name, f"{name}-0", "n", images=own) for name, own in images.items()]
    watch(stage, [deployment(name, 1, 1, images=own) for name, own in images.items()], pods)

    def unready(*expected):
        return [found.subject for found in look(stage, images=list(expected)) if not found.ready]

    assert unready("db:1") == unready("app:1", "app:2", "proxy:1") == []
    assert unready("app:2") == ["ns/jobs"]
    assert unready("db:1", "bd:1") == ["The image bd:1"]
    assert unready("db:1", "db:2") == ["The image db:2"]
    later(stage.change(replica("db", "db-0", "n", images='["db:0"]'), scope=POD_SCOPE))
    assert "db:0 is still on 1 pod" in look(stage, images=["db:1"])[0].detail


def test_a_missed_deadline_of_the_release_before_does_not_fail_the_awaited_one(stage):
    stuck = deployment("web", 0, 1, images='["app:1"]', progressingReason="ProgressDeadlineExceeded")
    watch(stage, [stuck], [replica("web", "a", "n", "ImagePullBackOff")])

    assert [web(stage, images=[image]).failed for image in ("app:1", "app:2")] == [True, False]


def test_a_partition_that_keeps_old_pods_does_not_run_the_new_image(stage):
    held = replace(deployment("web", 2, 2, images='["app:2"]', partition=1, updatedReplicas=1), uid="set")
    later(stage.watch(held, scope=STATEFULSETS))

    assert "1 of 2 pods work with the new image" in web(stage, images=["app:2"]).detail


def test_a_custom_kind_whose_pods_cannot_be_seen_has_unknown_images(stage):
    Simulation(stage, [Simulated("Pool", "web", [{}])], sees_pods=False).run_to(1)

    assert (web(stage).ready, web(stage, images=["web:1"]).ready) == (True, False)


@pytest.mark.parametrize(
    ("expected", "running", "is_accepted"),
    [
        ("nginx:1", "docker.io/library/nginx:1", True),
        ("host:5000/app:1", "host:5000/app:1@sha256:ab", True),
        ("app@sha256:ab", "app:1@sha256:ab", True),
        ("app:latest", "app", True),
        ("app:1@sha256:ab", "app:1@sha256:cd", False),
        ("app:1", "app:10", False),
        ("app:1", "mirror/app:1", False),
    ],
)
def test_how_images_are_compared(expected, running, is_accepted):
    assert parse_image(expected).accepts(Image.of(running)) == is_accepted


def test_bad_input_is_named_before_anything_is_contacted(product):
    server = "--server", f"http://127.0.0.1:{free_port()}"
    for arguments, said in (
        ((), "Name the workloads"),
        (("-l", ""), "selector is empty"),
        (("-l", "a=b=c"), "not a label selector"),
        (("a/b", "--image", "host:5000/app"), "not an image with a tag"),
        (("a/b", "--image", "app:"), "not an image with a tag"),
        (("a/b", "--soak", "10m"), "longer --timeout"),
        (("a/b", "--soak", ""), "not a duration"),
        (("a/b", "--cluster", "prod"), "--server and --cluster"),
        (("a/b", "--context", "prod", *server), "--server and --cluster"),
        (("a/b", "--server", ""), "--server is empty"),
        (("a/", *server), "not a workload's name"),
        (("deploy/b", "-n", "a", *server), "not in the namespace 'a'"),
        (("-l", "a=b", *server), "Give -n"),
    ):
        assert said in product.run("wait", *arguments, status=2).stderr
    assert "No answer from" in product.run("wait", "a/b", *server, status=1).stderr

"""`make test-kubelet`. This file's name keeps it out of `make test`, for which it takes too long."""

import os

import pytest

from kubelapse.base.times import SECOND, wall_clock
from kubelapse.demo import recording
from scripts.demo_studio import Studio
from tests.cluster.control_plane import ControlPlane
from tests.kubelet import recorded, workloads
from tests.kubelet.expectations import Expectations, Run
from tests.kubelet.guest import real_node
from tests.kubelet.likeness import Likeness
from tests.product import Product
from tests.waiting import wait_for

# By then a poll each minute has seen the workloads work that are about to be broken.
_BREAK_AFTER = 100 * SECOND


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("home"))
    with (
        ControlPlane(tmp_path_factory.mktemp("plane")) as plane,
        real_node(plane, tmp_path_factory.mktemp("guest")),
    ):
        plane.start_controllers()
        plane.new_namespace(workloads.NAMESPACE)
        product.use(plane.kubeconfig)
        try:
            start, frames = _collect_while_workloads_fail(plane, product)
        finally:
            product.close()
    if os.environ.get("RECORD"):
        recording.save(frames, recorded.PATH)
    yield Run(product, frames, start)
    product.close()


@pytest.fixture
def frames(run):
    return run.frames


def _collect_while_workloads_fail(plane, product):
    collector = product.start("collect")
    product.wait_until_recorded()
    start, studio = wall_clock(), Studio(plane.kubeconfig)
    studio.start_collecting()
    studio.settle()
    workloads.create(plane.admin)
    _wait_until(start + _BREAK_AFTER)
    workloads.break_templates(plane.admin)
    _wait_until(start + workloads.DURATION)
    product.wait_until_recorded()
    studio.stop_collecting()
    assert collector.stop() == 0, collector.log
    return start, list(studio.frames)


def _wait_until(moment):
    wait_for(lambda: wall_clock() > moment, timeout=2 * workloads.DURATION / SECOND)


class TestTheRunningCollector(Expectations):
    pass


class TestTheModel(Likeness):
    pass

import inspect
import os
import re
import threading
import uuid

import pytest

from kubelapse.base.times import DAY, format_time, wall_clock
from kubelapse.config.schedules import Schedule
from kubelapse.demo.recording import PAST
from kubelapse.demo.replay import Replay
from kubelapse.exports.deliveries import csv_delivery
from kubelapse.exports.scheduler import Scheduler
from kubelapse.model.datasets.catalog import OVER_TIME
from kubelapse.store.database import Store
from tests import browser as browsers
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kubelet import Kubelet
from tests.cluster.proxy import Proxy
from tests.postgres import Postgres
from tests.product import Product
from tests.stage import Clock, Stage

# Fixtures that start a server.
_SERVERS = {
    "bare",
    "live",
    "postgres",
    "full_scene",
    "receiver",
    "browser",
    "s3",
    "alertmanager",
    "served",
    "server",
    "restored",
}
_STARTS_ONE = re.compile(r"\.serve\(|serve_five_hours|ControlPlane\(|Postgres\(")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = (
            "failed",
            "No test may be skipped: `make test` installs all it needs.",
        )
    return report


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="One case of each test that starts no server.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # The longest test goes first, so that the workers finish together.
    items.sort(key=lambda item: "test_against_the_controller" not in item.nodeid)
    for item in items:
        if {"bare", "live"} & set(item.fixturenames):
            item.add_marker("cluster")
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        has_server = _SERVERS & set(item.fixturenames) or "postgresql" in map(str, parameters)
        if has_server or _STARTS_ONE.search(inspect.getsource(item.function)):
            item.add_marker("server")
    if config.getoption("quick"):
        first_cases = {}
        for item in items:
            if not item.get_closest_marker("server"):
                first_cases.setdefault(item.nodeid.partition("[")[0], item)
        items[:] = first_cases.values()


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("KUBELAPSE_", "KUBECONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".data"))


@pytest.fixture
def product(tmp_path):
    product = Product(tmp_path, is_forked=True)
    yield product
    product.close()


@pytest.fixture(scope="session")
def _bare_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("bare")) as plane:
        yield plane


@pytest.fixture(scope="session")
def _live_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("live")) as plane, Kubelet(plane.admin) as plane.kubelet:
        plane.start_controllers()
        yield plane


def _lend(plane, product):
    plane.namespace = plane.new_namespace(f"test-{uuid.uuid4().hex[:6]}")
    product.use(plane.kubeconfig)
    yield plane
    product.close()
    plane.empty()


@pytest.fixture
def bare(_bare_plane, product):
    """An empty cluster with no controllers: a status is whatever the test writes."""
    yield from _lend(_bare_plane, product)


@pytest.fixture
def live(_live_plane, product):
    """An empty cluster whose real controllers and scheduler write every status."""
    _live_plane.kubelet.set_failure()
    yield from _lend(_live_plane, product)


@pytest.fixture
def proxy(bare, product):
    """Stands between the product and the bare cluster."""
    with Proxy(bare.admin) as proxy:
        product.use(bare.write_kubeconfig(product.home / "proxied.yaml", server=proxy.server))
        yield proxy


@pytest.fixture(scope="module")
def browser():
    with browsers.launch() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a URL in a new profile. A console error or a request to another host fails the test."""
    visitors = []

    def visit(url, **options):
        visitors.append(browsers.Visitor(browser, **options))
        visitors[-1].page.goto(url)
        return visitors[-1].page

    yield visit
    faults = [fault for visitor in visitors for fault in visitor.faults]
    for visitor in visitors:
        visitor.context.close()
    assert not faults


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as postgres:
        yield postgres


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("every_store") and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def store(product, request):
    if getattr(request, "param", None) == "postgresql":
        product.use_store(request.getfixturevalue("postgres").new_database())
    with Store(product.store, create=True) as store:
        yield store


@pytest.fixture
def stage(store):
    return Stage(store)


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    """The demo's week, with a daily file of every dataset."""
    folder, now = tmp_path_factory.mktemp("demo"), wall_clock()
    with Store(folder / "demo.db", create=True) as store:
        store.exports, clock = folder / "exports", Clock(now - PAST)
        schedules = [Schedule(name=name, dataset=name, every="1d", to=store.exports) for name in OVER_TIME]
        scheduler = Scheduler(store, list(map(csv_delivery, schedules)), threading.Event(), clock)
        scheduler.register()
        Replay(store, now).catch_up()
        clock.now = now
        scheduler.run_due()
        store.played_until = now
        store.exported = [format_time(moment - moment % DAY) for moment in (now - PAST, now)]
        yield store

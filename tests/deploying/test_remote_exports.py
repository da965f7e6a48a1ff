import gzip
import json
import sys
import threading

import fsspec
import pytest

from kubelapse.base.errors import KubelapseError
from kubelapse.base.locations import Url
from kubelapse.base.times import MINUTE
from kubelapse.config.routes import Route
from kubelapse.config.schedules import Schedule
from kubelapse.config.settings import Settings
from kubelapse.exports.deliveries import csv_delivery
from kubelapse.exports.scheduler import Scheduler
from kubelapse.exports.targets import check_support
from kubelapse.notifications.sender import Sender
from kubelapse.reports.deliveries import all_deliveries
from kubelapse.store.database import Store
from tests.product import parse_csv
from tests.stage import daemonset
from tests.tools import installed_programs
from tests.waiting import free_port


@pytest.fixture
def s3(product, monkeypatch):
    """A real S3 server with no bucket yet."""
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    identity = {
        "name": "test",
        "credentials": [{"accessKey": "key", "secretKey": "secret"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    limited = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": "secret"}], "actions": actions}
        for name, actions in (("no-list", ["Read", "Write"]), ("no-write", ["Read", "List"]))
    ]
    (product.home / "s3.json").write_text(json.dumps({"identities": [identity, *limited]}))
    options = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-dir=.",
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
    ]
    options += [
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=8",
        "-master.raftHashicorp",
        "-master.electionTimeout=1s",
    ]
    for name, port in ports.items():
        options += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    server = product.start_peer(installed_programs("s3") / "weed", "server", *options)
    variables = {
        "ENDPOINT_URL": f"http://127.0.0.1:{ports['s3']}",
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "secret",
    }
    for name, value in (variables | {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
        product.env[f"AWS_{name}"] = value
    server.wait_until_serving(ports["s3"])
    # fsspec would hand out the client of an earlier test, with the port of its server.
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    return fsspec.filesystem("s3", use_listings_cache=False)


def test_a_schedule_to_s3_keeps_its_guarantees(s3, stage, product, caplog):
    schedule = Schedule(
        name="all", dataset="daemonsets", every="1m", to="s3://history/csv", gzip=True, keep=2
    )
    scheduler = Scheduler(stage.store, [csv_delivery(schedule)], threading.Event(), stage.clock)
    scheduler.register()
    stage.watch(daemonset("a")).at(2 * MINUTE + 5).change(daemonset("a", 1)).at(3 * MINUTE).apply()
    s3.mkdir("history")
    first, *others = (f"history/csv/all_20260301T000{n}00Z_20260301T000{n + 1}00Z.csv.gz" for n in range(3))
    s3.pipe({first: b"someone else's", "history/csv/notes.txt": b"mine"})

    scheduler.run_due()
    assert "already exists with other content" in caplog.text
    assert s3.cat(first) == b"someone else's"

    s3.rm(first)
    stage.at(3 * MINUTE + 9000).apply()
    scheduler.run_due()
    assert s3.ls("history/csv") == [*others, "history/csv/notes.txt"]
    assert [row["event"] for row in parse_csv(gzip.decompress(s3.cat(others[1])).decode())] == [
        "baseline",
        "changed",
    ]

    product.run("export", "daemonsets", "--to", "s3://history/once.csv")
    assert parse_csv(s3.cat("history/once.csv").decode()) == product.export("daemonsets")
    product.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    assert (
        "Cannot write to s3://history/no.csv"
        in product.run("export", "scales", "--to", "s3://history/no.csv", status=1).stderr
    )


def test_doctor_tries_what_an_s3_schedule_does_and_leaves_nothing(s3, product):
    s3.mkdir("history")
    schedule = {"dataset": "daemonsets", "every": "1d", "to": "s3://history/csv"}
    product.configure(exports=[schedule | {"name": "all"}, schedule | {"name": "few", "keep": 2}])

    def said_with(key):
        product.env["AWS_ACCESS_KEY_ID"] = key
        # There is no cluster, so it always fails.
        lines = [line for line in product.run("doctor", status=1).stdout.splitlines() if " export " in line]
        assert (len(lines), s3.find("history"), s3.ls("")) == (2, [], ["history"])
        return lines

    assert [line.split()[0] for line in said_with("key")] == ["ok", "ok"]
    for key, permission in (("no-list", "s3:ListBucket"), ("no-write", "s3:PutObject")):
        for line in said_with(key):
            assert line.startswith("FAIL") and permission in line


def test_a_file_system_without_whole_uploads_gets_a_rename(stage, product):
    stage.watch(daemonset("a")).stop()
    product.run("export", "daemonsets", "--to", f"file://{product.home}/new/a.csv")
    assert [path.name for path in (product.home / "new").iterdir()] == ["a.csv"]


def test_the_form_for_excel_and_gzip(stage, product):
    stage.watch(daemonset("a;b")).at(MINUTE).stop()

    product.run("export", "summary", "--until", "2026-03-01 00:04", "--excel", "--to", "report.csv.gz")

    header, row = gzip.decompress((product.home / "report.csv.gz").read_bytes()).decode().splitlines()
    assert header.startswith("\ufeffstart;end;cluster;")
    assert ';DaemonSet;"a;b";0,25;1;0;' in row


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("psycopg", "postgres", lambda: Store(Url("postgresql://127.0.0.1:1/db"))),
        ("apprise", "notify", lambda: Sender(Route(name="a", url="json://127.0.0.1:1"))),
        ("s3fs", "s3", lambda: check_support(Url("s3://bucket"))),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(monkeypatch, module, extra, use):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(KubelapseError, match=rf"pip install '\.\[{extra}\]'"):
        use()


def test_a_report_goes_to_s3_with_its_summary(s3, stage):
    settings = Settings.model_validate(
        {"reports": {"name": "hourly", "every": "1h", "to": "s3://history/reports"}}
    )
    scheduler = Scheduler(stage.store, list(all_deliveries(settings)), threading.Event(), stage.clock)
    scheduler.register()
    stage.watch(daemonset("a")).at(62 * MINUTE).apply()
    s3.mkdir("history")

    scheduler.run_due()

    table, report = map(s3.cat, s3.ls("history/reports"))
    assert (parse_csv(table.decode())[0]["capacityShare"], b"Workload report: hourly" in report) == (
        "1",
        True,
    )

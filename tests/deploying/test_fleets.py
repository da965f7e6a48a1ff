import os
import signal
import threading

import psycopg
import urllib3
import yaml

from kubelapse.base.times import parse_time
from tests.cluster import objects
from tests.postgres import PASSWORD, Postgres
from tests.product import parse_csv
from tests.trial import Trial
from tests.waiting import free_port, wait_for


def test_one_process_follows_several_contexts_and_one_that_hangs_holds_up_no_other(
    bare, live, proxy, product
):
    proxy.intercept = lambda request: threading.Event().wait(60)
    config = {"contexts": [], "clusters": [], "users": []}
    for name, plane, server in (
        ("hung", bare, proxy.server),
        ("a", bare, bare.server),
        ("b", live, live.server),
    ):
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        config["clusters"].append(
            {"name": name, "cluster": {"server": server, "certificate-authority": str(plane.authority)}}
        )
        config["users"].append({"name": name, "user": {"token": plane.tokens["admin"]}})
    (product.home / "all").write_text(yaml.safe_dump(config))
    for plane in (bare, live):
        objects.add_workload(plane.admin, "daemonsets", plane.namespace, "agent")

    product.start("collect", "--kubeconfig", "all", "--context", "hung", "--context", "a", "--context", "b")

    product.wait_for_row("daemonsets", cluster="a", namespace=bare.namespace)
    product.wait_for_row("daemonsets", cluster="b", namespace=live.namespace)
    assert proxy.paths == ["/api/v1/namespaces/kube-system"]
    assert [status["cluster"] for status in product.json("status", "--cluster", "b")["workloads"]] == ["b"]


def test_collectors_share_a_database_a_standby_takes_over_and_each_window_is_written_once(
    bare, live, postgres, product
):
    product.use_store(postgres.new_database())
    product.configure(exports={"name": "often", "dataset": "daemonsets", "every": "1s", "to": "out"})
    objects.add_workload(live.admin, "daemonsets", live.namespace, "other")
    trial, here = Trial(bare, product), ("--kubeconfig", bare.kubeconfig)
    other = product.start("collect", "--kubeconfig", live.kubeconfig, "--cluster-name", "second")
    first = product.start("collect", *here)
    trial.wait_until_watching()
    standby = product.start("collect", "--standby", *here)
    wait_for(lambda: "Standing by" in standby.log)

    # Frozen and not killed, so that the standby must wait for the lease as it would for a host that vanished.
    os.kill(first.process.pid, signal.SIGSTOP)
    product.wait_for_row("daemonsets", name="agent", event="resumed")
    os.kill(first.process.pid, signal.SIGCONT)

    assert first.process.wait(30) == 1
    trial.assert_recovered()
    [gap], [resumed] = (
        product.rows("daemonsets", name="agent", event=event) for event in ("unobserved", "resumed")
    )
    assert parse_time(resumed["time"], 0) - parse_time(gap["time"], 0) <= 15_000

    def exported():
        rows = (row for path in sorted(product.home.glob("out/*.csv")) for row in parse_csv(path.read_text()))
        return [row for row in rows if row["event"] != "baseline"]

    wait_for(lambda: exported() == product.rows("daemonsets"))
    logs = first.log + standby.log + other.log
    written = [line.partition(" wrote ")[2] for line in logs.splitlines() if " wrote " in line]
    assert len(written) == len(set(written)) > 10
    assert PASSWORD not in logs


def test_a_database_that_restarts_under_load_loses_nothing_silently(bare, product):
    with Postgres() as postgres:
        product.use_store(postgres.new_database())
        trial = Trial(bare, product)
        running = product.start("collect")
        trial.wait_until_watching()
        for act in (postgres.crash, postgres.start):
            acting = threading.Thread(target=act)
            acting.start()
            while acting.is_alive() or "Will keep trying" not in running.log:
                trial.change()

        trial.assert_recovered()
        assert PASSWORD not in running.log


def test_a_database_url_never_shows_its_password(postgres, product):
    refused = postgres.new_database().replace(PASSWORD, "wrong-pass")
    for url, said in (
        (refused, "password authentication failed"),
        (f"postgresql://me@127.0.0.1:{free_port()}/db?password=wrong-pass", "refused"),
    ):
        done = product.run("doctor", "--store", url, status=1)
        assert said in done.stdout
        assert "wrong-pass" not in done.stdout + done.stderr


def test_a_user_who_may_not_create_tables_is_told_so(bare, postgres, product):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    product.use_store(url.replace("kubelapse:", "guest:"))

    assert "GRANT CREATE" in product.run("doctor", status=1).stdout
    assert "GRANT CREATE" in product.run("collect", "--once", status=1).stderr


def test_a_database_without_an_encoding_and_a_question_with_nul(bare, postgres, product):
    product.use_store(postgres.new_database("ENCODING SQL_ASCII TEMPLATE template0"))
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.run("collect", "--once", "--cluster-name", "zürich")
    server = product.serve("--no-collect")

    def download(path):
        answer = urllib3.request("GET", f"{server.url}/download/{path}")
        return answer.status, [row.get("cluster") for row in parse_csv(answer.data.decode())]

    assert download("daemonsets.csv") == (200, ["zürich"])
    assert download("daemonsets.csv?namespace=%00") == (400, [])
    assert download("daemonsets.csv?search=%00") == (200, [])
    assert download("file?schedule=%00&since=1") == (404, [])

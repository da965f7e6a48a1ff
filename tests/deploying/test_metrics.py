import subprocess
from pathlib import Path

import urllib3
import yaml

from tests.cluster import objects
from tests.tools import debian_program, installed_programs
from tests.waiting import free_port, wait_for

_PAGE = (Path(__file__).parents[2] / "docs" / "prometheus.md").read_text()
ANNOTATION = _PAGE.split("```promql")[1].split("```")[0].strip()


def test_a_real_prometheus_scrapes_collect_and_sees_nothing_that_is_not_observed(bare, proxy, product):
    admin, namespace, programs = bare.admin, bare.namespace, installed_programs("peers")
    objects.add_node(admin, "node")
    objects.add_workload(admin, "daemonsets", namespace, "agent")
    admin.set_status("daemonsets", namespace, "agent", numberMisscheduled=4)
    objects.add_workload(admin, "deployments", namespace, "web", replicas=3)
    objects.add_workload(admin, "statefulsets", namespace, "db", replicas=0)
    objects.add_custom(
        admin, objects.add_scalable_kind(admin, "Pool", "example.com"), "Pool", namespace, "pool", size=7
    )
    product.configure(password="scraper's token", incidents={"hold": {"nodes_lacking": "1s"}})
    port, web = free_port(), f"127.0.0.1:{free_port()}"
    running = product.start("collect", "--metrics-port", port, "--kube-state-metrics").wait_until_serving(
        port
    )
    job = {"job_name": "kubelapse", "scrape_interval": "1s", "bearer_token": "scraper's token"}
    job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}]
    (product.home / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    product.start_peer(programs / "prometheus", f"--web.listen-address={web}")

    def value(query):
        try:
            answer = urllib3.request(
                "GET", f"http://{web}/api/v1/query", fields={"query": query}, retries=False
            )
        except urllib3.exceptions.HTTPError:
            return None
        return (
            [series["value"][1] for series in answer.json()["data"]["result"]]
            if answer.status == 200
            else None
        )

    expected = {
        'kubelapse_open_incidents{cluster="test",severity="critical"}': "1",
        'kubelapse_daemonset_computed_desired_number_scheduled{daemonset="agent"}': "1",
        'kubelapse_scale_spec_replicas{group="example.com",kind="Pool",name="pool"}': "7",
        f'kube_daemonset_status_number_misscheduled{{namespace="{namespace}",daemonset="agent"}}': "4",
        'kube_deployment_spec_replicas{deployment="web"}': "3",
        'kube_statefulset_replicas{statefulset="db"}': "0",
        "kubelapse_cluster_observed": "1",
        ANNOTATION.replace("$namespace", namespace): "1",
    }
    wait_for(
        lambda: (
            {query: value(query) for query in expected}
            == {query: [value] for query, value in expected.items()}
        )
    )
    assert urllib3.request("GET", f"{running.url}/metrics").status == 401
    text = urllib3.request(
        "GET", f"{running.url}/metrics", headers={"Authorization": "Bearer scraper's token"}
    ).data
    subprocess.run([debian_program("promtool"), "check", "metrics"], input=text, check=True)

    proxy.intercept = lambda request: request.reply(b"down", 503)
    proxy.cut_connections()

    wait_for(
        lambda: (
            value("kubelapse_cluster_observed") == ["0"]
            and value('{__name__=~"kube_.*|kubelapse_(scale|daemonset).*"}') == []
        )
    )

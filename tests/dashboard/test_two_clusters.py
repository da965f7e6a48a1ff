"""Two real control planes whose workloads and nodes share their names."""

from playwright.sync_api import expect

from kubelapse.history.page_url import stamp
from tests.cluster import objects
from tests.dashboard.reading import Page
from tests.product import parse_csv


def test_every_name_carries_its_cluster(bare, live, product, visit):
    planes = {"prod": bare, "staging": live}
    namespace = live.new_namespace(bare.namespace)
    for replicas, (name, plane) in enumerate(planes.items(), 2):
        objects.add_node(plane.admin, "node-0", {"home": name})
        objects.add_workload(plane.admin, "deployments", namespace, "web", replicas=replicas)
        objects.add_workload(plane.admin, "daemonsets", namespace, "agent")
        objects.set_image(plane.admin, "daemonsets", namespace, "agent", f"agent:{name}")
        product.start("collect", "--kubeconfig", plane.kubeconfig, "--cluster-name", name)
        product.wait_for_row("coverage", cluster=name)
        product.wait_for_row("scales", cluster=name)
    product.wait_until_recorded(1)
    before = stamp(product.clock())
    for name, plane in planes.items():
        objects.set_taints(plane.admin, "node-0", objects.taint("soon", effect="PreferNoSchedule"))
        product.wait_for_row("nodes", cluster=name, event="changed")

    def shown(address):
        return product.read(lambda reader: Page(reader.store, address))

    for address, title in (
        ("nodes", "Nodes"),
        (f"compare?with={before}", "From"),
        ("?search=node-0", "Latest"),
    ):
        assert all(any(f"{name}: node-0" in row for row in shown(address).rows(title)) for name in planes)
    assert shown("nodes?node=node-0").rows("Which") == ["prod: node-0 Node", "staging: node-0 Node"]
    assert "staging" in product.run("why", "agent", "--cluster", "staging").stdout
    assert (
        f"the Deployment {namespace}/web in staging"
        in product.run("export", "scales", "--workload", f"{namespace}/web", status=2).stderr
    )

    url = product.serve("--no-collect").url
    page = visit(url)
    for address, words, link in (
        (f"scale?workload={namespace}/web&kind=Deployment", "of 3 available", "Replicas CSV"),
        (f"daemonsets?workload={namespace}/agent", "agent:staging", "Counters CSV"),
        ("nodes?node=node-0", "home=staging", "Node CSV"),
    ):
        page.goto(f"{url}/{address}&cluster=staging")
        expect(page.get_by_text(words).first).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name=link).click()
        assert {row["cluster"] for row in parse_csv(download.value.path().read_text())} == {"staging"}

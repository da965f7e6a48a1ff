"""All that is another team's has a marker in it. A team visits every route, and must find it nowhere."""

import re
from itertools import product as combinations
from unittest.mock import MagicMock
from urllib.parse import urlencode

from playwright.sync_api import expect
from streamlit.web.server.starlette.starlette_app import create_streamlit_routes

from kubelapse.answers.questions import QUESTIONS
from kubelapse.config.settings import Settings
from kubelapse.history.page_url import PAGES
from kubelapse.history.served import Served
from kubelapse.incidents.rules import RULES
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.server.web import own_routes
from tests.assisting.clients import bearer, over_http
from tests.cluster import objects, pod_statuses
from tests.teams.conftest import PASSWORD, TOKEN, ask
from tests.waiting import wait_for

MARKER = "zq7hush"
THEIRS = f"{MARKER}-space"


def two_teams(scene, live):
    """Each has a workload on a node that dies. The other also has one of everything, and its own nodes."""
    admin, own = scene.admin, scene.namespace
    live.new_namespace(THEIRS)
    for name, team in ((own, "pay"), (THEIRS, MARKER)):
        admin.patch("namespaces", None, name, {"metadata": {"labels": {"team": team}}})
    objects.add_node(admin, "shared")
    objects.add_node(admin, f"{MARKER}-node", {"owner": MARKER}, [objects.taint("dedicated", MARKER)])
    objects.add_node(admin, f"{MARKER}-spare", taints=[objects.taint("spare", MARKER)])
    said = {
        "containerStatuses": [
            pod_statuses.waiting("CreateContainerConfigError", f'secret "{MARKER}" not found')
        ]
    }
    scene.fail(**{f"{MARKER}-broken": said, f"{MARKER}-job": pod_statuses.ended(1)})
    scene.deployments("own-web", pod={"nodeName": "shared"})
    for resource, end, pod in (
        ("deployments", "web", {"nodeName": "shared"}),
        ("deployments", "broken", {"nodeName": f"{MARKER}-node"}),
        ("daemonsets", "agent", {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}),
    ):
        objects.add_workload(admin, resource, THEIRS, f"{MARKER}-{end}", f"{MARKER}:1", pod)
    objects.add_job(admin, THEIRS, f"{MARKER}-job", pod={"nodeName": f"{MARKER}-node"})
    objects.add_autoscaler(admin, THEIRS, f"{MARKER}-web", 1, 3)
    scene.wait_for_status("own-web", "deployments", availableReplicas=2)


def serve(scene, live):
    product, admin = scene.product, scene.admin
    two_teams(scene, live)
    product.configure(
        password=PASSWORD,
        access=[{"name": "pay", "token": TOKEN, "namespace_selector": "team=pay", "can": ["mute"]}],
        incidents={"hold": {rule.type: "1s" for rule in RULES} | {"collection_down": "1h"}},
        targets=[
            {"name": "all", "availability": 99},
            {"name": MARKER, "namespaces": THEIRS, "availability": 99},
        ],
        exports=[{"name": MARKER, "dataset": "scales", "every": "2s", "to": str(product.home / MARKER)}],
        notifications=[{"name": MARKER, "url": "json://127.0.0.1:1"}],
    )
    server = product.serve()
    product.wait_for_row("pods", workload="own-web")
    objects.set_image(admin, "deployments", THEIRS, f"{MARKER}-broken", f"{MARKER}:2")
    for node in ("shared", f"{MARKER}-spare"):
        objects.set_ready(admin, node, False)
    shared = product.wait_for_incident(lambda found: "own-web" in str(found) and len(found["workloads"]) > 2)
    for type in ("job_failed", "node_unhealthy"):
        product.wait_for_incident(type=type)
    product.run("ack", shared["id"], "--note", f"{MARKER} is the worst hit")
    for what in (["-n", THEIRS], ["--workload", f"{MARKER}-job"], ["--node", f"{MARKER}-*"], [shared["id"]]):
        product.run("mute", *what, "--for", "1h", "--reason", f"for {MARKER}")
    return server, shared["id"]


def requests_for(route, own, incidents):
    """Each path that the route takes, with each of the parameters that some question has."""
    names = ["", "..", own, *DATASETS] if "{" in route.path else [""]
    paths = {
        re.sub(r"\{.*?\}", name, route.path)
        for name in names
        if "export" in route.path or "download" in route.path or name not in DATASETS
    }
    queries = [
        {},
        {"since": "1h"},
        {"since": "1h", "search": "e"},
        {"at": "now", "workload": own},
        {"since": "1h", "workload": own},
        {"node": "shared"},
        {"name": "own-wbe"},
        {"name": "zq7hus-web"},
        {"cluster": "other"},
        {"namespace": "*"},
        {"namespace": "nowhere"},
        {"namespace_selector": "team"},
        {"schedule": "x", "since": "0"},
        *({"incident": number, **more} for number in incidents for more in ({}, {"output": "markdown"})),
    ]
    is_ours = route.path.startswith(("/api", "/download", "/metrics"))
    for path, query in combinations(sorted(paths), queries if is_ours else [{}]):
        if path.rpartition("/")[2].removesuffix(".csv") in DATASETS and not query.keys() <= {
            "since",
            "at",
            "workload",
            "search",
        }:
            continue
        yield f"{path}?{urlencode(query)}"


def test_no_route_gives_a_team_what_is_anothers(scene, live, visit):
    (server, shared), product, own = serve(scene, live), scene.product, f"{scene.namespace}/own-web"
    incidents = [shared, *(found["id"] for found in product.incidents() if found["type"] == "job_failed")]
    routes = [*own_routes(Served(None, Settings)), *create_streamlit_routes(MagicMock())]
    leaks, answered = set(), set()

    for route in routes:
        method = "GET" if "GET" in (getattr(route, "methods", None) or ["GET"]) else "POST"
        for address in requests_for(route, own, incidents):
            answer = ask(server, address, method=method, **{"json": {}} if method == "POST" else {})
            assert answer.status < 500, address
            answered |= {route.path} if answer.status == 200 else set()
            leaks.update(
                re.findall(f".{{,80}}{MARKER}.{{,40}}", f"{route.path} {answer.headers} {answer.data}")
            )

    with over_http(server.url, bearer(TOKEN)) as assistant:
        for tool in assistant.tools().keys() - {"why", "audit", "export"}:
            leaks |= {tool} if MARKER in assistant.text(tool) else set()
        leaks |= {"export"} if MARKER in assistant.text("export", dataset="pods") else set()

    assert sorted(leaks) == []
    assert len(answered) > len(QUESTIONS) + len(PAGES)
    for path in (
        "/api/v1/status",
        "/api/v1/nodes",
        "/metrics",
        "/download/mutes.csv",
        "/download/report.html",
    ):
        assert MARKER in ask(server, path, PASSWORD).data.decode(), path
    [part] = ask(server, "/api/v1/incidents").json()
    assert (part["id"], part["workloads"], part["nodes"]) == (shared, [f"Deployment {own}"], ["shared"])
    assert "other workload" not in part["cause"]
    assert part["acknowledgedBy"] and not part["notes"]
    # What exists for others is refused in the very words for what does not exist.
    for path in (
        "/api/v1/why/{}-space/{}-web",
        "/api/v1/status?namespace={}-space",
        "/api/v1/timeline?node={}-node",
    ):
        real, absent = (ask(server, path.replace("{}", name)) for name in (MARKER, "zq7none"))
        assert (real.status, real.data.decode().replace(MARKER, "zq7none")) == (
            absent.status,
            absent.data.decode(),
        )

    details = [f"scale?workload={own}", "nodes?node=shared", f"incidents?incident={shared}", "?search=e"]
    for secret, addresses in ((PASSWORD, [""]), (TOKEN, [*PAGES, *details])):
        frames, page = [], visit("about:blank", http_credentials={"username": "me", "password": secret})
        page.on("websocket", lambda socket, frames=frames: socket.on("framereceived", frames.append))
        for address in addresses:
            page.goto(f"{server.url}/{address}")
            expect(page.locator(".kl h2").first).to_be_visible()
        wait_for(lambda frames=frames: any(b"own-web" in frame for frame in frames))
        assert any(MARKER.encode() in frame for frame in frames) == (secret == PASSWORD)

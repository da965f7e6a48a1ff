"""Everything that a script can read from a pinned store, through the command and its routes alone."""

import json
import lzma
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from tests.cluster.proxy import Proxy
from tests.forking import FROZEN_AT

RELEASES = Path(__file__).with_name("releases")
# 2026-03-01T00:00:00Z. A pinned store was written by a poll every ten minutes from then on.
START = 1_772_323_200_000
LAST_POLL = 50

DATASETS = (
    *("daemonsets", "scales", "autoscalers", "placements", "pods", "coverage", "nodes", "namespaces"),
    *("rollouts", "incidents", "summary", "observed", "statuses", "mutes", "targets"),
)
COMMANDS = (
    *("serve", "collect", "demo", "status", "why", "nodes", "wait", "incidents", "timeline", "audit"),
    *("targets", "report", "mute", "export", "backup", "notify-test", "doctor"),
)
QUESTIONS = {
    **{f"{name}.csv": f"export {name}" for name in DATASETS},
    "sampled.csv": "export scales --since 35m --step 15m -n shop --timezone Europe/Berlin",
    "differences.csv": "export differences --since 50m",
    "status.json": "status -o json",
    "status-past.json": "status -o json --at 2026-03-01T00:15:00Z -l app=web",
    "status-named.json": "status shop/api -o json",
    "why.json": "why system/logs -o json",
    "why-replicas.json": "why shop/web -o json",
    "incidents.json": "incidents --since 1d -o json",
    "nodes.json": "nodes -o json",
    "timeline.json": "timeline shop/api --since 1h -o json",
    "audit.json": "audit system/logs --since 50m -o json",
    "targets.json": "targets -o json",
    "kubelapse.help": "--help",
    **{f"{name}.help": f"{name} --help" for name in COMMANDS},
}
EXITS = (
    *("status", "status --check", "status --check -n empty", "nodes --check", "why shop/absent"),
    *("status --at never", "export nothing", "audit system/logs --since 50m", "targets"),
    *("report --since 50m --to report.html", "backup copy.db"),
)
ROUTES = {
    "metrics.prom": "metrics",
    "download.csv": "download/nodes.csv?since=30m",
    "api-status.json": "api/v1/status?namespace=shop",
    "api-why.json": "api/v1/why/shop/web?at=20m",
    "api-incidents.json": "api/v1/incidents",
    "api-export.csv": "api/v1/export/scales?since=30m",
}


def configure(product):
    product.env |= {"COLUMNS": "120", "HOOK": "json://127.0.0.1:1"}
    product.configure(
        cluster_name="prod",
        interval="10m",
        dashboard_url="https://kubelapse.example",
        kube_state_metrics=True,
        incidents={"hold": {"writers_fighting": "2h"}, "require": [{"daemonset": "system/audit"}]},
        targets=[{"name": "shop", "availability": 99, "window": "50m", "namespaces": ["shop"]}],
        exports=[{"name": "halves", "dataset": "scales", "every": "30m", "to": "out"}],
        notifications=[{"name": "pager", "url": "${HOOK}"}],
    )


def set_clock(product, minute):
    product.env[FROZEN_AT] = str(START + minute * 60_000)


def restore(product, release):
    product.store.write_bytes(lzma.decompress((release / "history.db.xz").read_bytes()))
    configure(product)


def answers(product):
    """By file name: what the store answers while nothing writes to it."""
    set_clock(product, LAST_POLL + 5)
    found = {name: product.run(*line.split()).stdout for name, line in QUESTIONS.items()}
    found["exits.json"] = json.dumps({line: product.start(*line.split()).process.wait(120) for line in EXITS})
    product.configure(kube_state_metrics=True)
    server = product.serve("--no-collect")
    for name, route in ROUTES.items():
        found[name] = urllib.request.urlopen(f"{server.url}/{route}").read().decode()
    server.stop()
    return found


def continuation(product, release):
    """By file name: what comes of one more poll of the unchanged cluster, with the pager reachable."""
    set_clock(product, LAST_POLL + 11)
    with _recorded_cluster(product, release), receiving_pager() as pager:
        product.env["HOOK"] = f"json://127.0.0.1:{pager.server_port}"
        product.run("collect", "--once")
    set_clock(product, LAST_POLL + 12)
    found = {f"next-{path.name}": path.read_bytes().decode() for path in product.home.glob("out/*")}
    for name in ("incidents", "placements", "coverage", "nodes", "rollouts"):
        found[f"next-{name}.csv"] = product.run("export", name, "--since", "7m").stdout
    return found | {"next-messages.json": json.dumps(sorted(pager.received), indent=2)}


def use_proxy(product, proxy):
    config = {
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "prod"}}],
        "clusters": [{"name": "prod", "cluster": {"server": proxy.server}}],
    }
    (product.home / "kubeconfig").write_text(yaml.safe_dump(config))
    product.use(product.home / "kubeconfig")


@contextmanager
def _recorded_cluster(product, release):
    """Only the recording has the uids that the store knows. What the release never asked for is forbidden."""
    responses = json.loads(lzma.decompress((release / "cluster.json.xz").read_bytes()))
    with Proxy(None) as proxy:
        proxy.intercept = lambda request: request.reply(
            *responses.get(urlsplit(request.path).path, ({}, 403))
        )
        use_proxy(product, proxy)
        yield


class _Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((message["title"], message["message"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving_pager():
    with HTTPServer(("127.0.0.1", 0), _Pager) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()

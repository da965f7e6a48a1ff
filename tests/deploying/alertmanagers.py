"""The real Alertmanager, alone or as a peer of a cluster, and a receiver for what it sends."""

import json
from http.server import BaseHTTPRequestHandler

import urllib3

from tests.tools import alertmanager_in
from tests.waiting import free_port


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.heard += [alert for alert in message["alerts"] if "incident" in alert["labels"]]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class RealAlertmanager:
    def __init__(self, product, receiver=None):
        self._product, self._port, self.gossip = product, free_port(), f"127.0.0.1:{free_port()}"
        shared = product.home / "alertmanager"
        self._program = shared if shared.exists() else alertmanager_in(product.home)
        self.url = f"http://127.0.0.1:{self._port}"
        hooks = [{"url": f"http://127.0.0.1:{receiver.server_port}"}] if receiver else []
        settings = {
            "route": {"receiver": "all", "group_by": ["..."], "group_wait": "1s", "group_interval": "1s"},
            "receivers": [{"name": "all", "webhook_configs": hooks}],
        }
        (product.home / "alertmanager.yaml").write_text(json.dumps(settings))

    def start(self, peer=None):
        cluster = ["--cluster.listen-address="]
        if peer:
            cluster = [
                f"--cluster.listen-address={self.gossip}",
                f"--cluster.advertise-address={self.gossip}",
                f"--cluster.peer={peer.gossip}",
                "--cluster.peer-timeout=3s",
                "--cluster.settle-timeout=1s",
            ]
        self.running = self._product.start_peer(
            self._program,
            "--config.file=alertmanager.yaml",
            f"--storage.path=silences-{self._port}",
            f"--web.listen-address=127.0.0.1:{self._port}",
            *cluster,
        ).wait_until_serving(self._port, "/-/ready")
        return self

    def get(self, path):
        return urllib3.request("GET", f"{self.url}/api/v2/{path}").json()

    def alerts(self):
        return self.get("alerts")

    def firing(self):
        labels = (alert["labels"] for alert in self.alerts())
        return sorted(
            (one["alertname"], one.get("workload", one.get("cluster")), one["severity"]) for one in labels
        )

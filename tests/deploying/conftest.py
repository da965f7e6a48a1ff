import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from apprise.plugins.slack import NotifySlack
from requests.adapters import HTTPAdapter

from tests.collecting.peers import serving
from tests.deploying.pagers import Pager


@pytest.fixture(autouse=True)
def outside(monkeypatch):
    """No request leaves loopback. One for another host goes to the last server in this list, or fails."""
    servers, send = [], HTTPAdapter.send

    def send_on_loopback(adapter, request, **options):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost", "::1", "::ffff:127.0.0.1"):
            assert servers, "a request was meant for a real service"
            request.url = f"http://127.0.0.1:{servers[-1].server_port}/{request.url.partition('://')[2]}"
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", send_on_loopback)
    return servers


@pytest.fixture
def pager(outside):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Pager)
    server.alerts, server.status = [], None
    outside.append(server)
    with serving(server):
        yield server


class _Hook(BaseHTTPRequestHandler):
    """A webhook, and Slack. `answer` can give one message a status of its own, or a status and a body."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "channel" in message:
            [part] = message["attachments"]
            heard = (message["channel"], part["title"], part["text"])
        else:
            heard = (self.path.strip("/"), message["title"], message["message"])
        self.server.tried.append(heard)
        accepted = b'{"ok": true}' if self.path.startswith("/api") else b"ok"
        answer = self.server.answer(*heard[:2]) or self.server.status
        status, body = answer if isinstance(answer, tuple) else (answer, accepted)
        if (status, body) == (200, accepted):
            self.server.received.append(heard)
        self.server.ended.wait(self.server.delay)
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.received, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}"
        server.tried, server.answer, server.delay, server.ended = [], lambda *_: None, 0, threading.Event()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(NotifySlack, "webhook_url", f"{address}/services")
        monkeypatch.setattr(NotifySlack, "api_url", f"{address}/api/{{}}")
        monkeypatch.setattr(NotifySlack, "request_rate_per_sec", 0)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.ended.set()
        server.shutdown()

"""A proxy in front of the real API server, for the faults and old forms that the server cannot give."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        proxy = self.server.proxy
        proxy.paths.append(self.path)
        try:
            if not proxy.intercept(self):
                self.forward()
        except (OSError, urllib3.exceptions.HTTPError):
            self.close_connection = True

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    @property
    def is_watch(self):
        return "watch=true" in self.path

    def upstream(self, accept=None):
        admin = self.server.proxy.admin
        headers = admin.headers | {"Accept": accept or self.headers.get("Accept", "*/*")}
        # Only a controller writes through it.
        if body := self.rfile.read(int(self.headers.get("Content-Length", 0))):
            headers["Content-Type"] = self.headers.get("Content-Type", "application/json")
        url = admin.server + self.path
        return admin.pool.request(
            self.command, url, body=body or None, headers=headers, preload_content=False
        )

    def forward(self, accept=None):
        response = self.upstream(accept)
        try:
            return self.stream(
                iter(lambda: response.read1(65536), b""),
                response.status,
                Content_Type=response.headers.get("Content-Type", ""),
            )
        finally:
            response.close()

    def hang_up(self):
        self.close_connection = True
        return True

    def reply(self, body, status=200, **headers):
        return self.stream(
            [body if isinstance(body, bytes) else json.dumps(body).encode()], status, **headers
        )

    def stream(self, chunks, status=200, **headers):
        self.send_response(status)
        for name, value in {"Transfer-Encoding": "chunked", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
        return True

    def log_message(self, *_):
        pass


class Proxy:
    """`intercept(request)` answers and returns True, or leaves the request to the real server."""

    def __init__(self, admin, tls=None):
        self.admin = admin
        self.intercept = lambda request: False
        self.paths = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Request)
        self._server.proxy = self
        self._server.socket.listen(128)
        self._connections = []
        self._server.verify_request = lambda connection, _: not self._connections.append(connection)
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.server = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.cut_connections()

    def cut_connections(self):
        while self._connections:
            with suppress(OSError):
                self._connections.pop().shutdown(2)

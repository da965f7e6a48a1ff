"""What stands between a user and a cluster: a tunnelling proxy, a certificate chain and an OIDC provider."""

import base64
import json
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.tools import installed_programs


def kubectl(product, *arguments):
    """Whether the real kubectl reaches the cluster, in the product's environment."""
    command = [installed_programs("peers") / "kubectl", *(arguments or ("get", "--raw", "/api"))]
    done = subprocess.run(command, env=product.env, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    print(done.stderr.decode())
    return done.returncode == 0


def issue_chain(folder):
    """Writes root, middle and server certificates, each signed by the one before."""
    authority = "-addext basicConstraints=critical,CA:TRUE"
    for name, options in (
        ("root", authority),
        ("middle", f"-CA root.crt -CAkey root.key {authority}"),
        ("server", "-CA middle.crt -CAkey middle.key -addext subjectAltName=IP:127.0.0.1,DNS:api.test"),
    ):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        command = f"req -x509 {key} -out {name}.crt -subj /CN={name} {options}"
        subprocess.run(
            [installed_programs() / "openssl", *command.split()], cwd=folder, check=True, capture_output=True
        )


@contextmanager
def serving(server, tls=None):
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.daemon_threads, server.handle_error = True, lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class Tunnel(socketserver.ThreadingTCPServer):
    """An HTTP and SOCKS5 proxy that leads to one loopback port, whatever host is asked for."""

    request_queue_size = 128

    def __init__(self, port, login=None):
        super().__init__(("127.0.0.1", 0), _TunnelRequest)
        self.port, self.login, self.hosts = port, login, []
        self.address = f"127.0.0.1:{self.server_address[1]}"


class _TunnelRequest(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        if not (self._socks() if self.rfile.read(1) == b"\x05" else self._connect()):
            return
        with socket.create_connection(("127.0.0.1", self.server.port)) as upstream, suppress(OSError):
            other = {self.request: upstream, upstream: self.request}
            while True:
                for source in select.select(other, [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)

    def _connect(self):
        lines = list(iter(lambda: self.rfile.readline().decode().strip(), ""))
        if self.server.login and not any(
            line.endswith(base64.b64encode(self.server.login.encode()).decode()) for line in lines
        ):
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return False
        self.server.hosts.append(lines[0].split()[1].rpartition(":")[0])
        return self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def _socks(self):
        self._counted()
        self.wfile.write(b"\x05\x02" if self.server.login else b"\x05\x00")
        if self.server.login:
            self.rfile.read(1)
            is_known = f"{self._counted().decode()}:{self._counted().decode()}" == self.server.login
            self.wfile.write(b"\x01\x00" if is_known else b"\x01\x01")
            if not is_known:
                return False
        is_name = self.rfile.read(4)[3] == 3
        self.server.hosts.append(
            self._counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        )
        self.rfile.read(2)
        return self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])


def expired_token():
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) - 60}).encode()).decode()
    return f"e30.{claims.rstrip('=')}.c2ln"


class Provider(ThreadingHTTPServer):
    """Accepts each refresh token once, as Dex does, and answers with `id_token`."""

    def __init__(self, id_token):
        super().__init__(("127.0.0.1", 0), _ProviderRequest)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.id_token, self.renewals, self.refusals = id_token, 0, 0
        # With one, the client must be named in the form. Without, it may be named in the header.
        self.secret = None


class _ProviderRequest(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if form.get("client_secret") != provider.secret:
            return self._reply(401, {"error": "invalid_client"})
        if form["refresh_token"] != f"refresh-{provider.renewals}":
            provider.refusals += 1
            return self._reply(400, {"error": "invalid_grant"})
        provider.renewals += 1
        tokens = {"id_token": provider.id_token, "refresh_token": f"refresh-{provider.renewals}"}
        return self._reply(200, tokens | {"access_token": "unused", "token_type": "bearer"})

    def _reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass

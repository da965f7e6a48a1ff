"""Decides who gets an answer. Plain ASGI, because HTTP middleware never sees the websocket with the data."""

import base64
import binascii
import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubelapse.config.settings import Settings
from kubelapse.server.address import is_loopback

# They tell nothing, and a kubelet's probes cannot sign in.
_OPEN_PATHS = ("/healthz", "/readyz")
_COOKIE = "kubelapse"


class AuthMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._password = settings.reveal_password().encode()
        # Not every browser repeats a password for a websocket, but all send a cookie.
        self._ticket = (
            hashlib.scrypt(self._password, salt=b"kubelapse cookie", n=2**14, r=8, p=1).hex()
            if self._password
            else ""
        )
        self._public_host = urlsplit(settings.dashboard_url or "").netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if refusal := self._refusal(request):
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                await refusal(scope, receive, send)
        else:
            await self._app(scope, receive, self._with_cookie(send) if self._has_password(request) else send)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        if self._is_foreign(request):
            return PlainTextResponse("Foreign Host or Origin. Behind a proxy, set 'dashboard_url'.", 403)
        if not self._settings.asks_for_sign_in or request.scope["path"] in _OPEN_PATHS:
            return None
        if self._has_password(request) or self._has_ticket(request) or self._is_signed_in_by_proxy(request):
            return None
        challenge = (
            {"WWW-Authenticate": 'Basic realm="kubelapse", charset="UTF-8"'} if self._password else None
        )
        return PlainTextResponse("Sign in first.", 401, challenge)

    def _is_foreign(self, request: HTTPConnection) -> bool:
        """Whether another web site made the browser send it."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            # With no sign-in, a name that someone points at loopback would let their page read everything.
            checks_host = is_loopback(self._settings.address) and not self._settings.asks_for_sign_in
            if checks_host and not (
                is_loopback(urlsplit(f"//{host}").hostname or "") or host == (self._public_host or None)
            ):
                return True
            return origin is not None and urlsplit(origin).netloc not in filter(
                None, (host, self._public_host)
            )
        except ValueError:
            return True

    def _has_password(self, request: HTTPConnection) -> bool:
        scheme, _, text = request.headers.get("authorization", "").partition(" ")
        given = text.encode("latin-1")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except binascii.Error:
                return False
        return bool(self._password) and hmac.compare_digest(given, self._password)

    def _has_ticket(self, request: HTTPConnection) -> bool:
        return bool(self._ticket) and hmac.compare_digest(
            request.cookies.get(_COOKIE, "").encode(), self._ticket.encode()
        )

    def _is_signed_in_by_proxy(self, request: HTTPConnection) -> bool:
        header = self._settings.trusted_header
        if not (header and request.headers.get(header) and request.client):
            return False
        return any(
            ipaddress.ip_address(request.client.host) in network for network in self._settings.trusted_proxies
        )

    def _with_cookie(self, send: Send) -> Send:
        secure = "; Secure" if (self._settings.dashboard_url or "").startswith("https") else ""

        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_COOKIE}={self._ticket}; Path=/; HttpOnly; SameSite=Lax{secure}"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        return adding

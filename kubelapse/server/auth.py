"""Decides who gets an answer. Plain ASGI, because HTTP middleware never sees the websocket with the data."""

import base64
import binascii
import hashlib
import hmac
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubelapse.config.settings import Settings
from kubelapse.server.address import is_loopback
from kubelapse.server.guesses import GuessLimit, client_of, parse_address

# They tell nothing, and a kubelet's probes cannot sign in.
_OPEN_PATHS = ("/healthz", "/readyz")
_COOKIE = "kubelapse"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="kubelapse", charset="UTF-8"'}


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
        # Every replica accepts the ticket. The random part frees a browser from this one's limit.
        self._cookie = f"{self._ticket}.{secrets.token_hex(16)}"
        self._limit = GuessLimit()
        self._public_host = urlsplit(settings.dashboard_url or "").netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if self._is_foreign(request):
            answer: ASGIApp = _refusal("Foreign Host or Origin. Behind a proxy, set 'dashboard_url'.", 403)
        elif self._needs_no_password(request):
            answer = self._app
        else:
            answer = self._check_password(request)
        await answer(scope, receive, send)

    def _needs_no_password(self, request: HTTPConnection) -> bool:
        return (
            not self._settings.asks_for_sign_in
            or request.scope["path"] in _OPEN_PATHS
            or self._is_signed_in_by_proxy(request)
            or self._is_signed_in_here(request)
        )

    def _check_password(self, request: HTTPConnection) -> ASGIApp:
        """Returns what answers the request: the application, or a refusal."""
        if not self._password:
            return _refusal("Sign in first.", 401)
        # A ticket follows from the password, so a wrong one is a guess as well.
        ticket = request.cookies.get(_COOKIE, "").partition(".")[0].encode()
        pairs = ((_given_password(request), self._password), (ticket, self._ticket.encode()))
        if tries := [(given, right) for given, right in pairs if given]:
            client = client_of(request, self._settings.trusted_proxies)
            # Even the right password must wait, or the answer would still tell right from wrong.
            if seconds := self._limit.seconds_to_wait(client):
                text = f"Too many wrong passwords. Try again in {seconds} s."
                return _refusal(text, 429, {"Retry-After": str(seconds)})
            if any(hmac.compare_digest(given, right) for given, right in tries):
                return self._answer_with_cookie
            for given, _ in tries:
                self._limit.count(client, given)
        return _refusal("Sign in first.", 401, _CHALLENGE)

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

    def _is_signed_in_here(self, request: HTTPConnection) -> bool:
        return hmac.compare_digest(request.cookies.get(_COOKIE, "").encode(), self._cookie.encode())

    def _is_signed_in_by_proxy(self, request: HTTPConnection) -> bool:
        header = self._settings.trusted_header
        if not (header and request.headers.get(header) and request.client):
            return False
        sender = parse_address(request.client.host)
        return sender is not None and any(sender in network for network in self._settings.trusted_proxies)

    async def _answer_with_cookie(self, scope: Scope, receive: Receive, send: Send) -> None:
        secure = "; Secure" if (self._settings.dashboard_url or "").startswith("https") else ""

        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_COOKIE}={self._cookie}; Path=/; HttpOnly; SameSite=Lax{secure}"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        await self._app(scope, receive, adding)


def _given_password(request: HTTPConnection) -> bytes:
    scheme, _, text = request.headers.get("authorization", "").partition(" ")
    given = text.encode("latin-1")
    try:
        return base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else given
    except binascii.Error:
        return b""


def _refusal(text: str, status: int, headers: dict[str, str] | None = None) -> ASGIApp:
    async def refuse(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse(text, status, headers)(scope, receive, send)

    return refuse

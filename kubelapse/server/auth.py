"""Decides who gets an answer. Plain ASGI, because HTTP middleware never sees the websocket with the data."""

import asyncio
import base64
import binascii
import hashlib
import hmac
import secrets
from functools import cache
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubelapse.base.errors import NoAccessError
from kubelapse.base.words import printable, shortened
from kubelapse.config.access import revealed
from kubelapse.config.settings import Settings
from kubelapse.history.served import CREDENTIAL_HEADER, Caller, Credential, Served, credential_in, digest_of
from kubelapse.server.address import is_loopback
from kubelapse.server.guesses import GuessLimit, client_of, parse_address

# They tell nothing, and a kubelet's probes cannot sign in.
_OPEN_PATHS = ("/healthz", "/readyz")
_COOKIE = "kubelapse"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="kubelapse", charset="UTF-8"'}


# Nobody guesses a token of this length, so it need not wait for those who guess.
_UNGUESSABLE = 20
_SHARED_PAUSE_SECONDS = 1
_LONGEST_NAME = 100


@cache
def _ticket(secret: str) -> bytes:
    """Not every browser repeats a password for a websocket, but all send a cookie. Any replica takes it."""
    return hashlib.scrypt(secret.encode(), salt=b"kubelapse cookie", n=2**14, r=8, p=1).hex().encode()


def caller_of(served: Served, request: HTTPConnection) -> Caller:
    """Raises if they have no access. It may read the store."""
    return served.caller(credential_in(request.headers))


class AuthMiddleware:
    def __init__(self, app: ASGIApp, served: Served) -> None:
        self._app, self._served = app, served
        # In a cookie, it frees a browser from this process's limit on guesses.
        self._mark = secrets.token_hex(16)
        self._limit, self._turns = GuessLimit(), asyncio.Lock()
        self._public_host = urlsplit(self._settings.dashboard_url or "").netloc

    @property
    def _settings(self) -> Settings:
        return self._served.settings()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if self._is_foreign(request):
            answer: ASGIApp = _refusal("Foreign Host or Origin. Behind a proxy, set 'dashboard_url'.", 403)
        elif scope["path"] in _OPEN_PATHS:
            answer = self._app
        elif credential := self._of_proxy(request):
            answer = self._admitting(credential)
        elif self._settings.asks_for_sign_in:
            answer = await self._check_secret(request)
        else:
            answer = self._admitting(Credential(_given(request)[0]))
        await answer(scope, receive, send)

    async def _check_secret(self, request: HTTPConnection) -> ASGIApp:
        """Returns what answers the request: the application, or a refusal."""
        settings = self._settings
        tokens = [revealed(grant.token) for grant in settings.access or () if grant.token]
        if not (known := list(filter(None, (settings.reveal_password(), *tokens)))):
            return _refusal("Sign in first.", 401)
        user, given = _given(request)
        ticket, mark, name = (*request.cookies.get(_COOKIE, "").split(".", 2), "", "")[:3]
        typed = next((secret for secret in known if hmac.compare_digest(given, secret.encode())), "")
        kept = next((secret for secret in known if hmac.compare_digest(ticket.encode(), _ticket(secret))), "")
        secret, user = typed or kept, user if typed or not kept else _user_name(unquote(name))
        has_mark = hmac.compare_digest(mark.encode(), self._mark.encode())
        is_signed_in = bool(kept) and has_mark and (not given or typed == kept)
        # A ticket follows from its secret, so a wrong one is a guess as well.
        tries = list(filter(None, (given, ticket.encode())))
        if tries and not (is_signed_in or (typed in tokens and len(typed) >= _UNGUESSABLE)):
            client = client_of(request, settings.trusted_proxies, user)
            # Even the right password must wait, or the answer would still tell right from wrong.
            if (seconds := self._limit.seconds_to_wait(client)) and not client.is_shared:
                text = f"Too many wrong passwords. Try again in {seconds} s."
                return _refusal(text, 429, {"Retry-After": str(seconds)})
            if seconds:
                async with self._turns:
                    await asyncio.sleep(_SHARED_PAUSE_SECONDS)
            for guess in tries:
                if not (typed if guess is given else secret):
                    self._limit.count(client, guess)
        if not secret:
            return _refusal("Sign in first.", 401, _CHALLENGE)
        cookie = "" if is_signed_in else f"{_ticket(secret).decode()}.{self._mark}.{quote(user, safe='')}"
        return self._admitting(Credential(user, secret=digest_of(secret)), cookie)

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

    def _of_proxy(self, request: HTTPConnection) -> Credential | None:
        settings = self._settings
        sender = parse_address(request.client.host) if request.client else None
        if sender is None or not any(sender in network for network in settings.trusted_proxies):
            return None
        users, lines = (
            [
                text.encode("latin-1").decode(errors="replace")
                for text in request.headers.getlist(header or "")
            ]
            for header in (settings.trusted_header, settings.trusted_groups_header)
        )
        groups = tuple(filter(None, (name.strip() for line in lines for name in line.split(","))))
        is_signed_in = any(users) if settings.trusted_header else groups
        return Credential(_user_name(users[0]) if users else "", groups) if is_signed_in else None

    def _admitting(self, credential: Credential, cookie: str = "") -> ASGIApp:
        try:
            self._served.grants_of(credential)
        except NoAccessError as error:
            return _refusal(str(error), 403)
        secure = "; Secure" if (self._settings.dashboard_url or "").startswith("https") else ""

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            async def adding(message: Message) -> None:
                if message["type"] == "http.response.start":
                    headers = MutableHeaders(scope=message)
                    # A cache on the way must not hand one caller's answer to the next.
                    headers.setdefault("Cache-Control", "private, no-store")
                    if cookie:
                        headers.append(
                            "Set-Cookie", f"{_COOKIE}={cookie}; Path=/; HttpOnly; SameSite=Lax{secure}"
                        )
                await send(message)

            # This replaces any that the sender made up.
            MutableHeaders(scope=scope)[CREDENTIAL_HEADER] = credential.as_header.decode()
            await self._app(scope, receive, adding)

        return answer


def _given(request: HTTPConnection) -> tuple[str, bytes]:
    """The user name, and the password or token."""
    scheme, _, text = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return "", text.encode("latin-1")
    try:
        user, _, password = base64.b64decode(text.encode("latin-1")).partition(b":")
    except binascii.Error:
        return "", b""
    return _user_name(user.decode(errors="replace")), password


def _user_name(text: str) -> str:
    return shortened(printable(text).strip(), _LONGEST_NAME)


def _refusal(text: str, status: int, headers: dict[str, str] | None = None) -> ASGIApp:
    async def refuse(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse(text, status, headers)(scope, receive, send)

    return refuse

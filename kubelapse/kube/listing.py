"""One paged list, one watch request, and the cluster's fingerprint."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial

from msgspec import Raw, Struct, field

from kubelapse.kube.api import JSON, Api, Forbidden, NotFound, Query, decode, response_error
from kubelapse.kube.objects.api_types import Object

# A dozen resources are listed at once, and each holds two pages.
PAGE_SIZE = 200


class _ListMetadata(Struct):
    resourceVersion: str = ""
    next_page: str = field(name="continue", default="")


class Page(Struct):
    metadata: _ListMetadata
    items: list[Raw] | None


class _Identity(Struct):
    uid: str = ""
    namespace: str = ""
    resourceVersion: str = ""


class _Subject(Struct):
    metadata: _Identity = field(default_factory=_Identity)
    code: int = 500
    message: str = ""


class WatchEvent(Struct):
    type: str
    object: Raw

    @property
    def identity(self) -> _Identity:
        return identity_of(self.object)


def identity_of(raw: Raw) -> _Identity:
    """It is decoded only on request, which takes a pass over the object."""
    return decode(raw, _Subject).metadata


def pages(
    api: Api, path: str, query: Query, accept: str = JSON, at_version: str = "", size: int | None = None
) -> Iterator[Page]:
    """The server makes the next page while the caller decodes this one."""

    def fetch(position: Query) -> Page:
        return decode(api.get(path, {**query, **position, "limit": size or PAGE_SIZE}, accept), Page)

    page = fetch({"resourceVersion": at_version, "resourceVersionMatch": "Exact"} if at_version else {})
    # A page may be empty; only a missing token ends the list.
    while token := page.metadata.next_page:
        following = _in_background(partial(fetch, {"continue": token}))
        yield page
        page = following.result()
    yield page


def _in_background(fetch: Callable[[], Page]) -> Future[Page]:
    """An executor's thread would keep the process from ending while a server does not answer."""
    future: Future[Page] = Future()

    def run() -> None:
        try:
            future.set_result(fetch())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="next page", daemon=True).start()
    return future


def parse_event(line: bytes) -> WatchEvent:
    event = decode(line, WatchEvent)
    if event.type == "ERROR":
        status = decode(event.object, _Subject)
        raise response_error(status.code, status.message)
    return event


def fingerprint(api: Api) -> str | None:
    """kube-system's uid, which lasts as long as the cluster. None if we may not read it."""
    try:
        return decode(api.get("/api/v1/namespaces/kube-system"), Object).metadata.uid
    except (Forbidden, NotFound):
        return None


def namespace_names(api: Api) -> list[str]:
    listed = pages(api, "/api/v1/namespaces", {})
    return [decode(raw, Object).metadata.name for page in listed for raw in page.items or ()]


def known_namespaces(api: Api, home: str) -> set[str]:
    """The context's namespace and, if we may list them, all others."""
    try:
        return {home, *namespace_names(api)}
    except Forbidden:
        return {home}

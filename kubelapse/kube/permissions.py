"""Finds out what the credentials may read by trying: asking the server would take a POST."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kubelapse.kube.api import (
    Api,
    ClusterError,
    ConnectionProblem,
    Forbidden,
    NotFound,
    Query,
    ResponseError,
    decode,
)
from kubelapse.kube.collector import Collector
from kubelapse.kube.definitions import DEFINITIONS, GET_DEFINITIONS
from kubelapse.kube.discovery import DEFINITIONS_PATH
from kubelapse.kube.listing import Page, known_namespaces
from kubelapse.kube.watching.namespace_patterns import LIST_NAMESPACES, NAMESPACES, match_namespaces, no_match
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.records import ALL_NAMESPACES, Scope


class Access(NamedTuple):
    scope: Scope
    needs: tuple[PolicyRule, ...]
    can_list: bool = False
    can_watch: bool = False
    # Where the scope is forbidden: the namespaces that are not.
    only_in: tuple[str, ...] = ()
    error: str = ""


def survey(
    api: Api, collectors: Iterable[Collector], namespaces: Sequence[str], home: str
) -> Iterator[Access]:
    """Tries each collector in the namespaces that are named or matched, or in all.

    `home` is the context's namespace. Namespaces and definitions get an entry only if something is wrong.
    """
    matches = match_namespaces(api, namespaces, home)
    if not matches.is_complete:
        yield Access(NAMESPACES, (LIST_NAMESPACES,))
    elif namespaces and not matches.names:
        yield Access(NAMESPACES, (), error=no_match(namespaces))
    custom = None
    for collector in collectors:
        custom = collector if collector.is_custom else custom
        for namespace in sorted(matches.names) if collector.namespaced and namespaces else [ALL_NAMESPACES]:
            access = _try(api, collector.for_one_scope(), namespace)
            if not (access.can_list or access.error or namespace) and collector.namespaced:
                names = sorted(known_namespaces(api, home))
                allowed = (name for name in names if _try(api, collector.for_one_scope(), name).can_list)
                access = access._replace(only_in=tuple(allowed))
            yield access
    if custom:
        yield from _try_definition(api, custom)


def _try_definition(api: Api, collector: Collector) -> Iterator[Access]:
    try:
        api.get(f"{DEFINITIONS_PATH}/{collector.resource}")
    except Forbidden:
        yield Access(DEFINITIONS, (GET_DEFINITIONS,))
    except NotFound:
        # An aggregated API has none.
        return
    except ResponseError as error:
        yield Access(DEFINITIONS, (GET_DEFINITIONS,), error=str(error))


def _try(api: Api, collector: Collector, namespace: str) -> Access:
    access = Access(Scope(collector.resource, namespace), collector.permissions)
    path = collector.path(namespace)
    try:
        page = decode(api.get(path, {**collector.query, "limit": 1}, collector.accept_list), Page)
        for raw in page.items or ():
            collector.decode(raw)
        access = access._replace(can_list=True)
        query: Query = {
            "watch": "true",
            "resourceVersion": page.metadata.resourceVersion,
            "timeoutSeconds": 1,
        }
        api.watch(path, {**collector.query, **query}, collector.accept_watch).close()
        return access._replace(can_watch=True)
    except Forbidden:
        return access
    except ConnectionProblem:
        raise
    except ClusterError as error:
        return access._replace(error=str(error))

"""Finds out what the credentials may read by trying: asking the server would take a POST."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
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
from kubelapse.kube.watching.namespace_limit import MOST_NAMESPACES, over_the_limit
from kubelapse.kube.watching.namespace_patterns import (
    LIST_NAMESPACES,
    NAMESPACES,
    match_namespaces,
    no_match,
    split_patterns,
)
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
    (scoped, names), matches = split_patterns(namespaces), match_namespaces(api, namespaces, home)
    if matches.is_complete and namespaces and not matches.names:
        yield Access(NAMESPACES, (), error=no_match(namespaces))
    custom, needs_names = None, False
    for collector in collectors:
        custom = collector if collector.is_custom else custom
        if not collector.namespaced:
            yield _try(api, collector, ALL_NAMESPACES)
            continue
        yield from (_try(api, collector.for_one_scope(), name) for name in names)
        if scoped or not names:
            access = _try(api, collector.for_one_scope(), scoped)
            if not (access.can_list or access.error):
                needs_names = True
                known = matches.names if scoped else known_namespaces(api, home)
                access = _try_each(api, collector, access, sorted(filter(access.scope.covers, known)))
            yield access
    if needs_names and not matches.is_complete:
        yield Access(NAMESPACES, (LIST_NAMESPACES,))
    if custom:
        yield from _try_definition(api, custom)


def _try_each(api: Api, collector: Collector, refused: Access, names: Sequence[str]) -> Access:
    tried = (_try(api, collector.for_one_scope(), name) for name in names)
    allowed = list(islice((access for access in tried if access.can_list), MOST_NAMESPACES + 1))
    if len(allowed) > MOST_NAMESPACES:
        return refused._replace(error=over_the_limit(str(collector.resource)))
    if refused.scope.namespace and len(allowed) == len(names) > 0:
        return refused._replace(can_list=True, can_watch=all(access.can_watch for access in allowed))
    return refused._replace(only_in=tuple(access.scope.namespace for access in allowed))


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

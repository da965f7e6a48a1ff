"""Finds out what the credentials may read by trying: asking the server would take a POST."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kubelapse.kube.api import Api, ClusterError, ConnectionProblem, Forbidden, Query, decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.listing import Page, namespace_names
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
    """Tries each collector in the given namespaces, or in all. `home` is the context's namespace."""
    for collector in collectors:
        for namespace in (collector.namespaced and namespaces) or [ALL_NAMESPACES]:
            access = _try(api, collector.for_one_scope(), namespace)
            if not (access.can_list or access.error or namespace) and collector.namespaced:
                names = sorted({home, *namespace_names(api)})
                allowed = (name for name in names if _try(api, collector.for_one_scope(), name).can_list)
                access = access._replace(only_in=tuple(allowed))
            yield access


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

"""Finds out what the credentials may read by trying: asking the server would take a POST."""

from collections.abc import Iterator
from typing import NamedTuple

from kubelapse.collectors import catalog
from kubelapse.collectors.api import Api, ClusterError, ConnectionProblem, Forbidden, Query, decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.discovery import Discovery
from kubelapse.collectors.listing import Page, namespace_names
from kubelapse.config.settings import Settings
from kubelapse.model.observations import ALL_NAMESPACES, Scope


class Access(NamedTuple):
    scope: Scope
    can_list: bool = False
    can_watch: bool = False
    # Where the scope is forbidden: the namespaces that are not.
    only_in: tuple[str, ...] = ()
    error: str = ""


def survey(api: Api, discovery: Discovery, settings: Settings, home: str) -> Iterator[Access]:
    for served, new_collector in (
        catalog.built_in(settings) | catalog.discovered(api, discovery, settings)
    ).items():
        for namespace in (served.namespaced and settings.namespaces) or [ALL_NAMESPACES]:
            access = _try(api, new_collector(), namespace)
            if not (access.can_list or access.error or namespace) and served.namespaced:
                names = sorted({home, *namespace_names(api)})
                allowed = (name for name in names if _try(api, new_collector(), name).can_list)
                access = access._replace(only_in=tuple(allowed))
            yield access


def _try(api: Api, collector: Collector, namespace: str) -> Access:
    access = Access(Scope(collector.resource, namespace))
    path = collector.served.path(namespace)
    try:
        page = decode(api.get(path, {**collector.query, "limit": 1}, collector.accept_list), Page)
        for raw in page.items or ():
            collector.read(raw)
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

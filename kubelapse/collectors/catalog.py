"""Which resources are collected, and by what."""

from collections.abc import Callable
from functools import partial

from kubelapse.collectors.api import Api
from kubelapse.collectors.builtin_scales import BUILT_IN, BuiltInScales
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.custom_scales import CustomScales
from kubelapse.collectors.daemonsets import DaemonSets
from kubelapse.collectors.discovery import Discovery, Served
from kubelapse.config.settings import Settings

Catalog = dict[Served, Callable[[], Collector]]

_DAEMONSETS = Served("apps", "v1", "DaemonSet", "daemonsets", namespaced=True)


def built_in(settings: Settings) -> Catalog:
    """Every cluster serves these, so they do not wait for discovery."""
    return {
        _DAEMONSETS: partial(DaemonSets, _DAEMONSETS),
        **{served: partial(BuiltInScales, served, settings.owned_replicasets) for served in BUILT_IN},
    }


def discovered(api: Api, discovery: Discovery, settings: Settings) -> Catalog:
    known = {(served.group, served.plural) for served in BUILT_IN}
    return {
        served: partial(CustomScales, served, api)
        for key, served in discovery.resources.items()
        if served.scalable and key not in known and (served.namespaced or not settings.namespaces)
    }

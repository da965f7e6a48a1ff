"""Which resources are collected, and by what."""

from collections.abc import Callable
from functools import partial

from kubelapse.collectors.api import Api
from kubelapse.collectors.autoscalers import Autoscalers
from kubelapse.collectors.builtin_scales import BUILT_IN, BuiltInScales
from kubelapse.collectors.certificate_requests import CertificateRequests
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.custom_scales import CustomScales
from kubelapse.collectors.daemonsets import DaemonSets
from kubelapse.collectors.discovery import Discovery, Served
from kubelapse.collectors.nodes import Nodes
from kubelapse.collectors.pods import Pods
from kubelapse.collectors.refusals import Refusals
from kubelapse.collectors.revisions import Revisions
from kubelapse.config.settings import Settings

Catalog = dict[Served, Callable[[], Collector]]

_PLAIN: dict[Served, type[Collector]] = {
    Served("apps", "v1", "DaemonSet", "daemonsets", namespaced=True): DaemonSets,
    Served("", "v1", "Node", "nodes", namespaced=False): Nodes,
    Served("", "v1", "Pod", "pods", namespaced=True): Pods,
    Served("apps", "v1", "ControllerRevision", "controllerrevisions", namespaced=True): Revisions,
    Served("", "v1", "Event", "events", namespaced=True): Refusals,
    Served("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True): Autoscalers,
    Served(
        "certificates.k8s.io", "v1", "CertificateSigningRequest", "certificatesigningrequests", False
    ): CertificateRequests,
}


def built_in(settings: Settings) -> Catalog:
    """Every cluster serves these, so they do not wait for discovery."""
    return {
        **{served: partial(collector, served) for served, collector in _PLAIN.items()},
        **{served: partial(BuiltInScales, served, settings.owned_replicasets) for served in BUILT_IN},
    }


def discovered(api: Api, discovery: Discovery, settings: Settings) -> Catalog:
    known = {(served.group, served.plural) for served in BUILT_IN}
    return {
        served: partial(CustomScales, served, api)
        for key, served in discovery.resources.items()
        if served.scalable and key not in known and (served.namespaced or not settings.namespaces)
    }

"""The list of resources that are collected."""

from collections.abc import Sequence

from kubelapse.collectors import (
    autoscalers,
    builtin_scales,
    certificate_requests,
    config_maps,
    daemonsets,
    disruption_budgets,
    events,
    gitops,
    jobs,
    namespaces,
    nodes,
    pods,
    replicasets,
    revisions,
    storage,
)
from kubelapse.collectors.custom_scales import CustomScales
from kubelapse.kube.api import Api
from kubelapse.kube.collector import Collector
from kubelapse.kube.discovery import APIResource, Discovery


def built_in(
    owned_replicasets: bool = False, in_namespaces: Sequence[str] = (), needs_labels: bool = False
) -> list[Collector]:
    """Every cluster serves these, so they do not wait for discovery."""
    return [
        daemonsets.COLLECTOR,
        nodes.COLLECTOR,
        namespaces.collector(in_namespaces, is_optional=not needs_labels),
        pods.COLLECTOR,
        revisions.COLLECTOR,
        events.COLLECTOR,
        autoscalers.COLLECTOR,
        certificate_requests.COLLECTOR,
        disruption_budgets.COLLECTOR,
        *storage.COLLECTORS,
        config_maps.COLLECTOR,
        *builtin_scales.COLLECTORS,
        replicasets.collector(owned_replicasets),
        *jobs.COLLECTORS,
    ]


def discovered(api: Api, discovery: Discovery, namespaced_only: bool = False) -> dict[APIResource, Collector]:
    """A collector for each other resource that can be scaled, and for Argo CD's and Flux's."""
    known = {collector.resource.group_and_plural for collector in built_in()}
    return {
        found: collector
        for key, found in discovery.resources.items()
        if key not in known and (found.namespaced or not namespaced_only)
        if (collector := CustomScales(found, api) if found.scalable else gitops.collector(found))
    }

"""Tells whether a cluster is the one that the store knows under its name, where no uid says so."""

from kubelapse.base.errors import KubelapseError
from kubelapse.collectors import catalog
from kubelapse.kube.api import Api, Forbidden, NotFound, decode
from kubelapse.kube.listing import pages
from kubelapse.kube.objects.api_types import Object
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind, PolicyRule
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.store.database import Store
from kubelapse.store.lease import find_cluster
from kubelapse.store.live_scopes import live_scopes, live_uids

GET_KUBE_SYSTEM = PolicyRule("", ("namespaces",), ("get",), ("kube-system",))
# Enough to find one object that has stayed.
_MOST_SCOPES = 20


def check_identity(store: Store, api: Api, name: str, uid: str | None, authority: str | None) -> None:
    """Raises if the name belongs to another cluster. `uid` is that of kube-system."""
    with store.reading() as connection:
        known = find_cluster(connection, name, uid)
    if not known or (uid and uid == known.fingerprint) or (authority and authority == known.authority):
        return
    if _has_a_recorded_object(store, api, known.id) is False:
        raise KubelapseError(
            f"The store's history for {name!r} seems to be of a different cluster: none of the "
            "recorded workloads and nodes is seen in this one, nor does its address prove it the same. "
            "Record this one under a new name with --cluster-name, or into another --store."
        )


def _has_a_recorded_object(store: Store, api: Api, cluster_id: int) -> bool | None:
    """None if the store has none to look for."""
    collectors = {collector.resource.group_and_plural: collector for collector in catalog.built_in()}
    scopes = live_scopes(store, cluster_id, [dataset.name for dataset in (*REPLICATED_DATASETS, NODES)])
    known = sorted(scope for scope in scopes if scope.resource.group_and_plural in collectors)
    uids, listed = live_uids(store, cluster_id, {scope.resource.dataset for scope in known}), 0
    for resource, namespace in known:
        try:
            page = next(pages(api, collectors[resource.group_and_plural].path(namespace), {}))
        except (Forbidden, NotFound):
            continue
        if any(decode(raw, Object).metadata.uid in uids for raw in page.items or ()):
            return True
        if (listed := listed + 1) == _MOST_SCOPES:
            break
    return False if known else None


def condition(uid: str | None) -> CollectorCondition:
    if uid:
        return CollectorCondition(Job(JobKind.IDENTITY))
    message = "the namespace kube-system, which tells this cluster from others for certain"
    return CollectorCondition(
        Job(JobKind.IDENTITY), ConditionState.NOT_PERMITTED, message, (GET_KUBE_SYSTEM,)
    )

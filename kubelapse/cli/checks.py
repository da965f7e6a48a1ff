"""What `doctor` checks. It leaves behind no store, folder or file."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from kubelapse.base.errors import KubelapseError
from kubelapse.base.locations import Url
from kubelapse.base.times import format_duration, local_time, wall_clock
from kubelapse.base.words import counted, listed
from kubelapse.collectors import catalog
from kubelapse.config.maintenance import Maintenance
from kubelapse.config.routes import Route
from kubelapse.config.settings import Settings
from kubelapse.exports.deliveries import Delivery
from kubelapse.exports.rehearsal import rehearse_in_folder
from kubelapse.history.collecting import Recording, cluster_statuses, conditions_in
from kubelapse.history.incidents.muting import muted_nodes
from kubelapse.history.resolver import check_filter
from kubelapse.kube.client import Client
from kubelapse.kube.discovery import discover
from kubelapse.kube.listing import fingerprint
from kubelapse.kube.permissions import Access, survey
from kubelapse.kube.watching.namespace_patterns import LIST_NAMESPACES
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.conditions import ConditionState, outside
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.rows import EVERYTHING
from kubelapse.notifications.audience import Audience
from kubelapse.notifications.routing import sender_for
from kubelapse.recorder import timekeeping
from kubelapse.recorder.identity import GET_KUBE_SYSTEM, check_identity
from kubelapse.reports.deliveries import all_deliveries
from kubelapse.server.address import check_sign_in
from kubelapse.service.pruner import shortening
from kubelapse.store.damage import lost_texts
from kubelapse.store.database import Store
from kubelapse.store.errors import NoStoreError, StoreError
from kubelapse.store.limits import read_limits
from kubelapse.store.postgres import Postgres
from kubelapse.store.reader import Reader
from kubelapse.store.rewinding import last_seal


class Verdict(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class CheckResult(NamedTuple):
    verdict: Verdict
    subject: str
    text: str


def run_checks(settings: Settings, file: Path | None) -> Iterator[CheckResult]:
    yield CheckResult(Verdict.OK, "settings", str(file or "no file, so the defaults apply"))
    try:
        check_sign_in(settings)
    except KubelapseError as error:
        yield CheckResult(Verdict.FAIL, "sign-in", str(error))
    store = None
    try:
        store = _open_store(settings.store)
        if store:
            yield from _check_store(store, settings)
        else:
            yield _check_new_store(settings.store)
    except KubelapseError as error:
        yield CheckResult(Verdict.FAIL, "store", str(error))
    yield from map(_check_delivery, all_deliveries(settings))
    yield from map(_check_route, settings.notifications)
    if store and (reader := Reader(store, FULL_ACCESS)).clusters:
        yield from (_count_workloads(reader, route, settings) for route in settings.notifications)
        yield from (_count_nodes(reader, maintenance) for maintenance in settings.maintenance)
    elif settings.notifications or settings.maintenance:
        text = "Nothing is recorded yet, so what they match is unknown. Run 'kubelapse collect --once' first."
        yield CheckResult(Verdict.WARN, "routes and maintenance", text)
    for context in settings.contexts or [None]:
        try:
            yield from _check_cluster(Client(settings.kubeconfig, context), settings, store)
        except KubelapseError as error:
            yield CheckResult(Verdict.FAIL, "cluster", str(error))
    if store:
        store.close()


def _open_store(location: Path | Url) -> Store | None:
    """Returns None if a collector would start a new store. Raises if it could not, or if one is damaged."""
    try:
        store = Store(location)
    except NoStoreError:
        if isinstance(location, Url):
            with closing(Postgres(location)) as database:
                database.prepare_new()
        return None
    try:
        store.check_pages()
    except StoreError:
        store.close()
        raise
    return store


def _check_route(route: Route) -> CheckResult:
    try:
        sender_for(route)
    except KubelapseError as error:
        return CheckResult(Verdict.FAIL, f"route {route.name}", str(error))
    return CheckResult(
        Verdict.OK, f"route {route.name}", "its url is understood; try it with 'kubelapse notify-test'"
    )


def _count_workloads(reader: Reader, route: Route, settings: Settings) -> CheckResult:
    subject, audience = f"route {route.name}", Audience(reader, route, settings.notifications)
    if not audience.clusters:
        return CheckResult(Verdict.WARN, subject, f"Its 'clusters' match none of {listed(reader.clusters)}.")
    if count := len(audience.workloads()):
        unlabelled = [name for name in audience.clusters if not reader.sources_of(NAMESPACES, (name,))]
        if unlabelled and route.namespace_selector:
            text = f"but no namespace's labels of {listed(unlabelled)} are known. Grant {LIST_NAMESPACES}"
            return CheckResult(Verdict.WARN, subject, f"matches {counted(count, 'workload')}, {text}")
        return CheckResult(Verdict.OK, subject, f"matches {counted(count, 'workload')}")
    try:
        check_filter(reader, replace(route.filter, clusters=audience.clusters))
        advice = (
            "Check its filters, and whether other routes take everything."
            if route.fallback
            else "Check its filters."
        )
    except KubelapseError as error:
        advice = str(error)
    return CheckResult(Verdict.WARN, subject, f"matches 0 workloads. {advice}")


def _count_nodes(reader: Reader, maintenance: Maintenance) -> CheckResult:
    window = maintenance.window(maintenance.cadence.after(reader.now))
    subject, text = f"maintenance {maintenance.name}", f"next at {local_time(window.since)}"
    if not window.picks_nodes:
        return CheckResult(Verdict.OK, subject, text)
    count = len(muted_nodes(reader, window))
    return CheckResult(
        Verdict.OK if count else Verdict.WARN, subject, f"matches {counted(count, 'node')}; {text}"
    )


def _check_new_store(location: Path | Url) -> CheckResult:
    _try_folder_of(location)
    if isinstance(location, Path) and location.exists():
        verdict = Verdict.WARN if os.access(location, os.W_OK) else Verdict.FAIL
        return CheckResult(verdict, "store", str(NoStoreError(location)))
    return CheckResult(Verdict.OK, "store", f"{location} will be created")


def _try_folder_of(store: Path | Url) -> None:
    try:
        if isinstance(store, Path):
            rehearse_in_folder(store.resolve().parent)
    except OSError as error:
        raise StoreError(f"Cannot write beside {store}: {error.strerror}. Choose another --store.") from None


def _check_store(store: Store, settings: Settings) -> Iterator[CheckResult]:
    if store.can_be_upgraded:
        text = f"It has the older format {store.older_format}. A collector of this release will upgrade it."
        yield CheckResult(Verdict.WARN, "store", text)
    else:
        store.check_writable()
    _try_folder_of(store.location)
    yield from _check_history(store, settings)
    reader = Reader(store, FULL_ACCESS)
    for name, recording, _ in cluster_statuses(reader, EVERYTHING):
        if recording is Recording.YES:
            yield CheckResult(Verdict.OK, "store", f"{name} is being recorded")
        elif recording is Recording.NO_COLLECTOR:
            yield CheckResult(Verdict.OK, "store", f"{name} has no running collector")
        elif name in reader.clusters:
            yield CheckResult(Verdict.WARN, "store", f"{name}: {recording}")
    for problem in conditions_in(reader):
        if not problem.cluster:
            yield CheckResult(Verdict.WARN, str(problem.subject), problem.message)


def _check_history(store: Store, settings: Settings) -> Iterator[CheckResult]:
    now = wall_clock()
    with store.reading() as connection:
        kept = read_limits(connection).retention
    text = f"{store.location}, {store.size() / 1e6:.1f} MB, kept for {format_duration(kept)}"
    yield CheckResult(Verdict.OK, "store", text)
    if (
        settings.retention
        and settings.retention < kept
        and (text := shortening(store, settings.retention, now))
    ):
        yield CheckResult(Verdict.WARN, "retention", text)
    if lost := lost_texts(store):
        text = (
            f"It is damaged: it has lost {counted(lost.total(), 'text')} of {listed(lost, len(lost))}, which "
            "read as unknown. A collector of an earlier release does that if it runs on after an upgrade. "
            "Restore a backup, or let 'retention' remove those rows."
        )
        yield CheckResult(Verdict.FAIL, "store", text)
    if (ahead := (last_seal(store) or now) - now) > timekeeping.TOLERATED:
        text = (
            f"The store is {timekeeping.in_words(ahead)} this machine's clock. One of them is wrong, or was."
        )
        yield CheckResult(Verdict.FAIL, "clock", text)


def _check_delivery(delivery: Delivery) -> CheckResult:
    subject = f"export {delivery.name}"
    try:
        delivery.rehearse()
    except KubelapseError as error:
        return CheckResult(Verdict.FAIL, subject, str(error))
    ends = local_time(delivery.schedule.cadence.after(wall_clock()))
    return CheckResult(Verdict.OK, subject, f"writes to {delivery.place}; next at {ends}")


def _check_cluster(client: Client, settings: Settings, store: Store | None) -> Iterator[CheckResult]:
    context = client.context
    identity = fingerprint(client)
    discovery = discover(client)
    yield CheckResult(Verdict.OK, "cluster", f"{context.name} answers at {context.cluster['server']}")
    if abs(error := wall_clock() - (client.server_time() or wall_clock())) > timekeeping.TOLERATED:
        text = f"This machine's clock is {timekeeping.in_words(error)} the API server's. Check both."
        yield CheckResult(Verdict.WARN, "clock", text)
    if identity is None:
        text = f"Cannot tell this cluster from another of its name for certain. Grant {GET_KUBE_SYSTEM}"
        yield CheckResult(Verdict.WARN, "cluster", text)
    if store:
        check_identity(store, client, settings.cluster_name or context.name, identity, client.authority())
    for group in sorted(discovery.failed_groups):
        yield CheckResult(
            Verdict.WARN, "discovery", f"{group} does not answer. See 'kubectl get apiservices'."
        )
    custom = catalog.discovered(client, discovery, namespaced_only=bool(settings.namespaces)).values()
    built_in = [
        collector
        for collector in catalog.built_in(needs_labels=settings.selects_namespaces)
        if not collector.is_optional
    ]
    accesses = list(survey(client, [*built_in, *custom], settings.namespaces, context.namespace))
    yield from map(_judge_access, accesses)
    if not any(access.can_list or access.only_in for access in accesses):
        text = "Nothing may be listed. Name your namespaces with -n, or ask for the permissions above."
        yield CheckResult(Verdict.FAIL, "permissions", text)


def _judge_access(access: Access) -> CheckResult:
    subject = str(access.scope)
    if access.error:
        return CheckResult(Verdict.FAIL, subject, access.error)
    if access.can_watch:
        return CheckResult(Verdict.OK, subject, "may list and watch")
    if access.can_list:
        return CheckResult(
            Verdict.WARN, subject, "polling only, so a short change can be missed. Grant 'watch'."
        )
    refusal = outside(ConditionState.NOT_PERMITTED, access.only_in)
    return CheckResult(Verdict.WARN, subject, f"{refusal}. Grant {' and '.join(map(str, access.needs))}")

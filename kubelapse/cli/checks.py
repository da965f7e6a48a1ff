"""What `doctor` checks. It creates no store, folder or file."""

import os
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from kubelapse.cli.terminal import local_time
from kubelapse.collectors.access import Access, survey
from kubelapse.collectors.client import Client
from kubelapse.collectors.discovery import discover
from kubelapse.collectors.listing import fingerprint
from kubelapse.config.routes import Route
from kubelapse.config.settings import Schedule, Settings
from kubelapse.exports.targets import check_support
from kubelapse.model.errors import KubelapseError
from kubelapse.model.locations import Url
from kubelapse.model.observations import NOT_PERMITTED
from kubelapse.model.rbac import rule_for, with_exceptions
from kubelapse.model.times import wall_clock
from kubelapse.model.words import listed
from kubelapse.notifications.sender import Sender
from kubelapse.server.address import check_sign_in
from kubelapse.store.database import Store
from kubelapse.store.errors import NoStoreError
from kubelapse.store.lease import find_cluster
from kubelapse.store.postgres import Postgres
from kubelapse.store.problems import read_problems
from kubelapse.store.reader import Reader


class Verdict(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class Finding(NamedTuple):
    verdict: Verdict
    subject: str
    text: str


def run_checks(settings: Settings, file: Path | None) -> Iterator[Finding]:
    yield Finding(Verdict.OK, "settings", str(file or "no file, so the defaults apply"))
    try:
        check_sign_in(settings)
    except KubelapseError as error:
        yield Finding(Verdict.FAIL, "sign-in", str(error))
    store = None
    try:
        store = _open_store(settings.store)
        if store:
            yield from _check_store(store, settings)
        else:
            yield _check_writable("store", _folder_of(settings.store), f"{settings.store} will be created")
    except KubelapseError as error:
        yield Finding(Verdict.FAIL, "store", str(error))
    yield from map(_check_schedule, settings.exports)
    yield from map(_check_route, settings.notifications)
    for context in settings.contexts or [None]:
        try:
            yield from _check_cluster(Client(settings.kubeconfig, context), settings, store)
        except KubelapseError as error:
            yield Finding(Verdict.FAIL, "cluster", str(error))
    if store:
        store.close()


def _open_store(location: Path | Url) -> Store | None:
    try:
        return Store(location)
    except NoStoreError:
        if isinstance(location, Url):
            database = Postgres(location)
            database.prepare_new()
            database.engine.dispose()
        return None


def _folder_of(store: Path | Url) -> Path | Url:
    return store.parent if isinstance(store, Path) else store


def _check_route(route: Route) -> Finding:
    try:
        Sender(route)
    except KubelapseError as error:
        return Finding(Verdict.FAIL, f"route {route.name}", str(error))
    return Finding(
        Verdict.OK, f"route {route.name}", "its url is understood; try it with 'kubelapse notify-test'"
    )


def _check_writable(subject: str, path: Path | Url, if_so: str) -> Finding:
    if isinstance(path, Url):
        return Finding(Verdict.OK, subject, if_so)
    existing = next(one for one in (path, *path.parents) if os.path.exists(one))  # noqa: PTH110
    if existing.is_dir() and os.access(existing, os.W_OK):
        return Finding(Verdict.OK, subject, if_so)
    return Finding(
        Verdict.FAIL, subject, f"{existing} is not a folder that you can write to. Choose another."
    )


def _check_store(store: Store, settings: Settings) -> Iterator[Finding]:
    yield _check_writable(
        "store", _folder_of(store.location), f"{store.location}, {store.size() / 1e6:.1f} MB"
    )
    reader = Reader(store)
    for cluster in reader.clusters.values():
        state = "is being recorded" if cluster.is_recording else "has no running collector"
        yield Finding(Verdict.OK, "store", f"{cluster.name} {state}")
    for route in settings.notifications:
        if reader.clusters and not route.among(reader.clusters):
            text = f"Its 'clusters' match none of {listed(reader.clusters)}."
            yield Finding(Verdict.WARN, f"route {route.name}", text)
    for problem in read_problems(store, reader.now):
        if not problem.cluster:
            yield Finding(Verdict.WARN, problem.subject, problem.message)


def _check_schedule(schedule: Schedule) -> Finding:
    try:
        if isinstance(schedule.to, Url):
            check_support(schedule.to)
    except KubelapseError as error:
        return Finding(Verdict.FAIL, f"export {schedule.name}", str(error))
    ends = local_time(schedule.cadence.after(wall_clock()))
    return _check_writable(f"export {schedule.name}", schedule.to, f"writes to {schedule.to}; next at {ends}")


def _check_cluster(client: Client, settings: Settings, store: Store | None) -> Iterator[Finding]:
    context = client.context
    identity = fingerprint(client)
    discovery = discover(client)
    yield Finding(Verdict.OK, "cluster", f"{context.name} answers at {context.cluster['server']}")
    if identity is None:
        text = "Cannot tell this cluster from another of its name. Grant 'get' on the namespace kube-system."
        yield Finding(Verdict.WARN, "cluster", text)
    if store:
        with store.reading() as connection:
            find_cluster(connection, settings.cluster_name or context.name, identity)
    for group in sorted(discovery.failed_groups):
        yield Finding(Verdict.WARN, "discovery", f"{group} does not answer. See 'kubectl get apiservices'.")
    accesses = list(survey(client, discovery, settings, context.namespace))
    yield from map(_judge_access, accesses)
    if not any(access.can_list or access.only_in for access in accesses):
        text = "Nothing may be listed. Name your namespaces with -n, or ask for the permissions above."
        yield Finding(Verdict.FAIL, "permissions", text)


def _judge_access(access: Access) -> Finding:
    subject = str(access.scope)
    if access.error:
        return Finding(Verdict.FAIL, subject, access.error)
    if access.can_watch:
        return Finding(Verdict.OK, subject, "may list and watch")
    if access.can_list:
        return Finding(Verdict.WARN, subject, "polling only, so a short change can be missed. Grant 'watch'.")
    refusal = with_exceptions(NOT_PERMITTED, access.only_in)
    return Finding(Verdict.WARN, subject, f"{refusal}. Grant {rule_for(subject)}")

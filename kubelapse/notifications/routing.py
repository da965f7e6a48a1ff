"""Chooses between the two kinds of route, and keeps one running."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence

from kubelapse.base.times import wall_clock
from kubelapse.config.routes import Route
from kubelapse.config.settings import Settings
from kubelapse.notifications.alertmanager import Alertmanager
from kubelapse.notifications.firing import AlertmanagerNotifier
from kubelapse.notifications.leftovers import Leftovers
from kubelapse.notifications.notifier import Notifier
from kubelapse.notifications.sender import Sender
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError

log = logging.getLogger(__name__)

_TICK_SECONDS = 2


def sender_for(route: Route) -> Sender | Alertmanager:
    """Raises if its address is not understood. It contacts nothing."""
    return Alertmanager(route) if route.alertmanager else Sender(route)


def grouped(routes: Sequence[Route]) -> list[list[Route]]:
    """Routes to Alertmanagers that want the same are one cluster's peers. Any other route is alone."""
    groups: dict[object, list[Route]] = defaultdict(list)
    for route in routes:
        groups[route.wishes if route.alertmanager else route.name].append(route)
    return list(groups.values())


def notifier_for(
    store: Store, group: Sequence[Route], settings: Settings, stop: threading.Event
) -> Notifier | AlertmanagerNotifier:
    link, routes, interval = settings.link_to_dashboard, settings.notifications, settings.interval
    clear_after = settings.incidents.clear_after
    if group[0].alertmanager:
        return AlertmanagerNotifier(store, group, link, interval, wall_clock, routes, clear_after)
    return Notifier(store, group[0], link, stop, wall_clock, routes, clear_after, interval)


def keep_notifying(notifier: Notifier | AlertmanagerNotifier | Leftovers, stop: threading.Event) -> None:
    while not stop.wait(_TICK_SECONDS):
        try:
            notifier.run_once()
        except StoreError as error:
            log.debug("%s: %s", notifier.name, error)

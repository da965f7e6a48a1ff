"""Chooses between the two kinds of route, and keeps one running."""

import logging
import threading

from kubelapse.config.routes import Route
from kubelapse.config.settings import Settings
from kubelapse.model.times import wall_clock
from kubelapse.notifications.alertmanager import Alertmanager, AlertmanagerNotifier
from kubelapse.notifications.notifier import Notifier
from kubelapse.notifications.sender import Sender
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError

log = logging.getLogger(__name__)

_TICK_SECONDS = 2


def sender_for(route: Route) -> Sender | Alertmanager:
    """Raises if its address is not understood. It contacts nothing."""
    return Alertmanager(route) if route.alertmanager else Sender(route)


def notifier_for(
    store: Store, route: Route, settings: Settings, stop: threading.Event
) -> Notifier | AlertmanagerNotifier:
    link, routes, clear_after = (
        settings.link_to_dashboard,
        settings.notifications,
        settings.incidents.clear_after,
    )
    if route.alertmanager:
        return AlertmanagerNotifier(store, route, link, settings.interval, wall_clock, routes, clear_after)
    return Notifier(store, route, link, stop, wall_clock, routes, clear_after)


def keep_notifying(notifier: Notifier | AlertmanagerNotifier, stop: threading.Event) -> None:
    while not stop.wait(_TICK_SECONDS):
        try:
            notifier.run_once()
        except StoreError as error:
            log.debug("%s: %s", notifier.name, error)

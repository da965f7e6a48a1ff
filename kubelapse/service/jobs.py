"""The work that the settings ask for beside recording: routes, schedules and maintenance.

What routes and schedules need is imported only if there are any, since a poll from cron is mostly its start.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.service.maintenance import keep_storing_windows
from kubelapse.store.database import Store
from kubelapse.store.routes import read_routes

if TYPE_CHECKING:
    from kubelapse.exports.deliveries import Delivery


class Work(NamedTuple):
    """What one thread does. It is started again only if the settings that it `rests_on` are edited."""

    name: str
    rests_on: object
    run: Callable[[], None]
    stop: threading.Event


def work_of(store: Store, settings: Settings) -> Iterator[Work]:
    """Raises for one that can never work. It contacts nothing."""
    from kubelapse.notifications.routing import grouped, keep_notifying, notifier_for

    for group in grouped(settings.notifications):
        stop = threading.Event()
        notifier = notifier_for(store, group, settings, stop)
        rests_on = (settings.notifications if group[0].fallback else group, settings.incidents.clear_after)
        yield Work(notifier.name, rests_on, partial(keep_notifying, notifier, stop), stop)
    # A thread each, so that a slow place or a long window holds up no other schedule.
    for delivery in deliveries_of(settings):
        delivery.check_support()
        stop = threading.Event()
        scheduler = Scheduler(store, [delivery], stop)
        yield Work(
            f"export {delivery.name}", (delivery.schedule, settings.targets), scheduler.run_forever, stop
        )
    for maintenance in settings.maintenance:
        stop = threading.Event()
        yield Work(
            f"maintenance {maintenance.name}",
            maintenance,
            partial(keep_storing_windows, store, maintenance, stop),
            stop,
        )


def deliveries_of(settings: Settings) -> list["Delivery"]:
    if not (settings.exports or settings.reports):
        return []
    from kubelapse.reports.deliveries import all_deliveries

    return list(all_deliveries(settings))


def single_runs(store: Store, settings: Settings, stop: threading.Event) -> dict[str, Callable[[], None]]:
    """By name, what sends each route's messages once."""
    if not settings.notifications:
        return {}
    from kubelapse.notifications.routing import grouped, notifier_for

    notifiers = (notifier_for(store, group, settings, stop) for group in grouped(settings.notifications))
    return {notifier.name: notifier.run_once for notifier in notifiers}


def wind_up_routes(store: Store, settings: Settings) -> None:
    """Deals once with what absent routes have left."""
    if read_routes(store):
        from kubelapse.notifications.leftovers import Leftovers

        Leftovers(store, settings.notifications).run_once()

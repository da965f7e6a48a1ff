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
    for route in settings.notifications:
        from kubelapse.notifications.routing import keep_notifying, notifier_for

        stop = threading.Event()
        notifier = notifier_for(store, route, settings, stop)
        rests_on = (settings.notifications if route.fallback else route, settings.incidents.clear_after)
        yield Work(notifier.name, rests_on, partial(keep_notifying, notifier, stop), stop)
    # A thread each, so that a slow place or a long window holds up no other schedule.
    for delivery in deliveries_of(settings):
        delivery.check_support()
        stop = threading.Event()
        scheduler = Scheduler(store, [delivery], stop)
        yield Work(
            f"export {delivery.name}", (delivery.schedule, settings.targets), scheduler.run_forever, stop
        )
    for one in settings.maintenance:
        stop = threading.Event()
        yield Work(f"maintenance {one.name}", one, partial(keep_storing_windows, store, one, stop), stop)


def deliveries_of(settings: Settings) -> list["Delivery"]:
    if not (settings.exports or settings.reports):
        return []
    from kubelapse.reports.deliveries import all_deliveries

    return list(all_deliveries(settings))


def single_runs(store: Store, settings: Settings, stop: threading.Event) -> Iterator[Callable[[], None]]:
    """For each route, what sends its messages once."""
    for route in settings.notifications:
        from kubelapse.notifications.routing import notifier_for

        yield notifier_for(store, route, settings, stop).run_once

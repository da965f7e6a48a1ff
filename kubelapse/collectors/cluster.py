"""Keeps one follower going for each resource that a cluster serves."""

from functools import partial

from kubelapse.collectors import catalog
from kubelapse.collectors.api import ClusterError, ConnectionProblem
from kubelapse.collectors.discovery import Served, discover
from kubelapse.collectors.follower import Link
from kubelapse.collectors.namespaces import follow
from kubelapse.collectors.task import Task
from kubelapse.model.observations import CONNECTION, FAILING, Discovered, Dropped, Reported, Trouble

_DISCOVERY = "discovery"


def collect(link: Link, home_namespace: str, task: Task) -> None:
    def start(wanted: catalog.Catalog) -> dict[Served, Task]:
        return {
            served: task.spawn(served.plural, partial(follow, link, new_collector, home_namespace))
            for served, new_collector in wanted.items()
        }

    start(catalog.built_in(link.settings))
    running: dict[Served, Task] = {}
    while not task.is_stopped:
        try:
            found = discover(link.api)
            link.verify()
        except ClusterError as error:
            subject = CONNECTION if isinstance(error, ConnectionProblem) else _DISCOVERY
            task.emit(Reported(link.clock(), subject, Trouble(FAILING, str(error))))
        else:
            wanted = catalog.discovered(link.api, found, link.settings)
            for served in [
                one for one in running if one not in wanted and one.group not in found.failed_groups
            ]:
                running.pop(served).stop()
                task.emit(Dropped(link.clock(), served.group, served.plural))
            followed = {(served.group, served.plural) for served in running}
            running |= start(
                {one: new for one, new in wanted.items() if (one.group, one.plural) not in followed}
            )
            task.emit(Discovered(link.clock(), frozenset(found.resources), frozenset(found.failed_groups)))
            task.emit(Reported(link.clock(), _DISCOVERY, None))
        if link.once:
            task.join_children()
            return
        task.pause(link.interval_seconds)

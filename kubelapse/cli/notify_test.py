"""The notify-test command."""

from typing import Annotated

from typer import Argument, Context

from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import note


def notify_test(
    command: Context,
    route: Annotated[str | None, Argument(metavar="[ROUTE]", help="Default: every route.")] = None,
    config: options.Config = None,
) -> None:
    """Send a test message along a notification route."""
    from kubelapse.notifications.routing import sender_for

    routes = {configured.name: configured for configured in settings_of(command).notifications}
    if not routes:
        raise UsageError(
            "There are no routes. Add 'notifications:' to a settings file, and name it with --config."
        )
    if route and route not in routes:
        raise UsageError(f"There is no route {route!r}. {suggest(route, routes)}")
    failed = []
    for name in [route] if route else routes:
        body = f"Incidents for the route {name} will arrive here."
        if failure := sender_for(routes[name]).send_test(body):
            failed.append(f"{name} ({failure})")
        else:
            note(f"{name}: sent")
    if failed:
        raise KubelapseError(f"Not delivered: {', '.join(failed)}. Check the url.")

"""The notify-test command."""

from typing import Annotated

from typer import Argument

from kubelapse.cli import options
from kubelapse.cli.terminal import note
from kubelapse.model.errors import KubelapseError, UsageError, suggest


def notify_test(
    route: Annotated[str | None, Argument(metavar="[ROUTE]", help="Default: every route.")] = None,
    config: options.Config = None,
) -> None:
    """Send a test message along a notification route."""
    from kubelapse.config.load import load_settings
    from kubelapse.notifications.sender import Sender

    routes = {one.name: one for one in load_settings(config).notifications}
    if not routes:
        raise UsageError(
            "There are no routes. Add 'notifications:' to a settings file, and name it with --config."
        )
    if route and route not in routes:
        raise UsageError(f"There is no route {route!r}. {suggest(route, routes)}")
    failed = []
    for name in [route] if route else routes:
        if Sender(routes[name]).send(
            "Test from kubelapse", f"Incidents for the route {name} will arrive here."
        ):
            note(f"{name}: sent")
        else:
            failed.append(name)
    if failed:
        raise KubelapseError(
            f"Not delivered: {', '.join(failed)}. Check the url, and that the service can be reached."
        )

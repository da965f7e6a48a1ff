"""The commands that act on incidents: mute and ack."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubelapse.answers.actions import AckAction, Action, MuteAction
from kubelapse.base.times import local_time, wall_clock
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import open_history
from kubelapse.cli.terminal import note, show
from kubelapse.model.access import FULL_ACCESS

if TYPE_CHECKING:
    from kubelapse.config.settings import Settings

Patterns = list[str] | None


def mute(
    command: Context,
    incident: Annotated[str | None, Argument(metavar="[ID]", help="An open incident.")] = None,
    length: Annotated[str | None, Option("--for", metavar="DURATION", help="How long it lasts.")] = None,
    start: Annotated[
        str | None,
        Option("--from", metavar="TIME", help="Default: now. The next 22:00, in 2h, or a date and time."),
    ] = None,
    node: Annotated[Patterns, Option(metavar="PATTERN", help="Such as 'gpu-*'. Repeatable.")] = None,
    node_selector: Annotated[
        str | None, Option(metavar="LABELS", help="Nodes with these labels, such as pool=blue.")
    ] = None,
    workload: Annotated[
        Patterns, Option(metavar="PATTERN", help="NAME or NAMESPACE/NAME. Repeatable.")
    ] = None,
    namespace: Annotated[Patterns, Option("--namespace", "-n", metavar="PATTERN", help="Repeatable.")] = None,
    type: Annotated[
        Patterns, Option("--type", metavar="TYPE", help="Such as stuck_drain. Repeatable.")
    ] = None,
    cluster: Annotated[Patterns, Option(metavar="PATTERN", help="Repeatable.")] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="For whoever sees the mute.")] = "",
    lift: Annotated[int | None, Option(metavar="NUMBER", min=1, max=2**62, help="End this mute now.")] = None,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
) -> None:
    """Mute incidents for a while. They are still recorded. With no arguments, list the mutes."""
    action = MuteAction(
        incident=incident,
        length=length,
        start=start,
        cluster=cluster or [],
        type=type or [],
        namespace=namespace or [],
        workload=workload or [],
        node=node or [],
        node_selector=node_selector,
        reason=reason,
        lift=lift,
    )
    settings = settings_of(command)
    _act(action, settings, writes=bool(lift or length))
    for planned in settings.maintenance if action == MuteAction() and not settings.server else ():
        note(f"The maintenance {planned.name} is next at {local_time(planned.cadence.after(wall_clock()))}.")


def ack(
    command: Context,
    incident: Annotated[str, Argument(metavar="ID", help="An incident.")],
    text: Annotated[str, Option("--note", metavar="TEXT", help="For the timeline and the postmortem.")] = "",
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
) -> None:
    """Say that you have an incident. It does not mute it. Repeat it to add notes."""
    _act(AckAction(incident=incident, note=text), settings_of(command), writes=True)


def _act(action: Action, settings: "Settings", writes: bool) -> None:
    from kubelapse.answers.remote import Remote, user_name

    if settings.server:
        show(Remote(settings.server, settings).perform(action))
        return
    from kubelapse.answers.acting import perform
    from kubelapse.history.served import Caller

    with open_history(settings, to_write=writes) as reader:
        show(perform(action, reader.store, Caller(user_name(), FULL_ACCESS, FULL_ACCESS), None))

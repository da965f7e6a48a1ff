"""The mute command."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubelapse.cli import options
from kubelapse.cli.reading import open_history
from kubelapse.cli.terminal import local_time, note, print_table, printable
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.incident import Pattern, is_named
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.times import parse_duration
from kubelapse.model.words import listed

if TYPE_CHECKING:
    from kubelapse.history.querier import Querier

Patterns = list[str] | None


def mute(
    command: Context,
    incident: Annotated[str | None, Argument(metavar="[ID]", help="An open incident.")] = None,
    length: Annotated[str | None, Option("--for", metavar="DURATION", help="When the mute expires.")] = None,
    node: Annotated[Patterns, Option(metavar="PATTERN", help="Such as 'gpu-*'. Repeatable.")] = None,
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
) -> None:
    """Mute incidents for a while. They are still recorded. With no arguments, list the mutes."""
    from kubelapse.store.mutes import lift_mute

    pattern = _pattern(cluster, type, namespace, workload, node)
    with open_history(command) as (querier, _):
        if lift is not None:
            if not lift_mute(querier.store, lift, querier.now):
                raise KubelapseError(f"There is no mute {lift} in force. 'kubelapse mute' lists them.")
            note(f"Lifted mute {lift}.")
        elif not (incident or length or any(pattern)):
            _list(querier)
        elif bool(incident) == any(pattern):
            raise UsageError("Give an incident's id, or else --node, --workload, -n, --type or --cluster.")
        elif length is None:
            raise UsageError("A mute must expire. Say when, such as --for 2h.")
        else:
            _add(querier, incident or "", pattern, parse_duration(length), printable(reason))


def _pattern(*parts: Patterns) -> Pattern:
    from kubelapse.config.incidents import known_types
    from kubelapse.config.values import split_names

    pattern = Pattern(*(split_names(part or []) for part in parts))
    # An unset shell variable must not widen the mute.
    if any(part and not names for part, names in zip(parts, pattern, strict=True)):
        raise UsageError("A pattern is empty. Give a name, or '*' for all.")
    return pattern._replace(types=known_types(pattern.types))


def _add(querier: "Querier", incident: str, pattern: Pattern, length: int, reason: str) -> None:
    from kubelapse.store.mutes import add_mute

    if incident and incident not in {found.id for found in querier.open_incidents(EVERYTHING, querier.now)}:
        raise KubelapseError(f"No open incident has the id {incident!r}. 'kubelapse incidents' lists them.")
    number = add_mute(querier.store, querier.now, querier.now + length, incident, pattern, reason)
    if pattern.clusters and not any(is_named(name, pattern.clusters) for name in querier.clusters):
        note(f"It matches none of the clusters {listed(querier.clusters)}.")
    muted = sum(incident.values.muted for incident in querier.open_incidents(EVERYTHING, querier.now))
    note(f"Mute {number} lasts until {local_time(querier.now + length)}. Open incidents now muted: {muted}.")


def _list(querier: "Querier") -> None:
    if active := [mute for mute in querier.mutes() if mute.until > querier.now]:
        print_table(
            ("NUMBER", "UNTIL", "COVERS", "REASON"),
            ((str(mute.id), local_time(mute.until), mute.covers, mute.reason) for mute in active),
        )
    else:
        note("Nothing is muted.")

"""The mute command."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kubelapse.cli import options
from kubelapse.cli.reading import open_history
from kubelapse.cli.terminal import local_time, note, print_table
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.incident import Pattern
from kubelapse.model.times import parse_duration

if TYPE_CHECKING:
    from kubelapse.store.reader import Reader

Patterns = list[str] | None


def mute(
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
    reason: Annotated[str, Option(metavar="TEXT", help="For whoever sees the mute.")] = "",
    lift: Annotated[int | None, Option(metavar="NUMBER", help="End this mute now.")] = None,
    config: options.Config = None,
    store: options.StorePath = None,
    cluster: options.Clusters = None,
) -> None:
    """Mute incidents for a while. They are still recorded. With no arguments, list the mutes."""
    from kubelapse.config.incident_rules import Ignore, known_types
    from kubelapse.store.mutes import lift_mute

    parts = (cluster, type, namespace, workload, node)
    with open_history(config, store, cluster, None) as (reader, _):
        if lift is not None:
            if not lift_mute(reader.store, lift, reader.now):
                raise KubelapseError(f"There is no mute {lift} in force. 'kubelapse mute' lists them.")
            note(f"Lifted mute {lift}.")
        elif not (incident or length or any(parts)):
            _list(reader)
        elif bool(incident) == any(parts):
            raise UsageError("Give an incident's id, or else --node, --workload, -n, --type or --cluster.")
        elif length is None:
            raise UsageError("A mute must expire. Say when, such as --for 2h.")
        else:
            given = dict(
                zip(Pattern._fields, (cluster, known_types(tuple(type or ())), *parts[2:]), strict=True)
            )
            pattern = (
                Pattern()
                if incident
                else Ignore.model_validate({k: v for k, v in given.items() if v}).pattern
            )
            _add(reader, incident or "", pattern, parse_duration(length), reason)


def _add(reader: "Reader", incident: str, pattern: Pattern, length: int, reason: str) -> None:
    from kubelapse.history.incidents import IncidentTimeline
    from kubelapse.store.mutes import add_mute

    if incident and incident not in {one.id for one in IncidentTimeline(reader).open_at(reader.now)}:
        raise KubelapseError(f"No open incident has the id {incident!r}. 'kubelapse incidents' lists them.")
    number = add_mute(reader.store, reader.now, reader.now + length, incident, pattern, reason)
    muted = sum(one.values.muted for one in IncidentTimeline(reader).open_at(reader.now))
    note(f"Mute {number} lasts until {local_time(reader.now + length)}. Open incidents now muted: {muted}.")


def _list(reader: "Reader") -> None:
    from kubelapse.store.mutes import read_mutes

    if active := [one for one in read_mutes(reader.store) if one.until > reader.now]:
        print_table(
            ("NUMBER", "UNTIL", "COVERS", "REASON"),
            (
                (str(one.id), local_time(one.until), one.incident or str(one.pattern), one.reason)
                for one in active
            ),
        )
    else:
        note("Nothing is muted.")

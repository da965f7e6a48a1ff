"""The mute command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubelapse.answers.printout import Printout, Table
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.labels import parse_selector
from kubelapse.base.patterns import is_named
from kubelapse.base.times import MINUTE, local_time, parse_duration, parse_time
from kubelapse.base.words import counted, listed, printable
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import open_history
from kubelapse.cli.terminal import note, show
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.incidents.muting import muted_nodes
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.incident import Mute, Pattern
from kubelapse.model.rows import EVERYTHING

if TYPE_CHECKING:
    from kubelapse.config.maintenance import Maintenance
    from kubelapse.store.reader import Reader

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
) -> None:
    """Mute incidents for a while. They are still recorded. With no arguments, list the mutes."""
    from kubelapse.store.mutes import lift_mute

    pattern = _pattern(cluster, type, namespace, workload, node)
    labels = parse_selector(node_selector or "")
    if node_selector is not None and not labels:
        raise UsageError("The node selector is empty. Give one such as pool=blue.")
    is_pattern = bool(labels) or any(pattern)
    settings = settings_of(command)
    with open_history(settings, to_write=bool(lift or length)) as reader:
        if lift is not None:
            if not lift_mute(reader.store, lift, reader.now):
                raise KubelapseError(f"There is no mute {lift} in force. 'kubelapse mute' lists them.")
            note(f"Lifted mute {lift}.")
        elif not (incident or length or start or is_pattern):
            _list(reader, settings.maintenance)
        elif bool(incident) == is_pattern:
            raise UsageError(
                "Give an incident's id, or else --node, --node-selector, --workload, -n, --type or --cluster."
            )
        elif length is None:
            raise UsageError("A mute must expire. Say when, such as --for 2h.")
        else:
            since = _start(start, reader.now)
            if incident:
                # It covers what the incident has at its start, so the incident must be there by then.
                since = max(since, reader.now)
            until = since + parse_duration(length)
            _add(reader, Mute(0, since, until, incident or "", pattern, printable(reason), labels))


def _start(text: str | None, now: int) -> int:
    start = now if text is None else parse_time(text, now, ahead=True)
    if start < now - MINUTE:
        raise UsageError(
            f"{local_time(start)} is in the past, which a mute cannot change. Give a later --from."
        )
    return start


def _pattern(*parts: Patterns) -> Pattern:
    from kubelapse.config.incidents import known_types
    from kubelapse.config.values import node_names, split_names

    pattern = Pattern(*(split_names(part or []) for part in parts))
    # An unset shell variable must not widen the mute.
    if any(part and not names for part, names in zip(parts, pattern, strict=True)):
        raise UsageError("A pattern is empty. Give a name, or '*' for all.")
    return pattern._replace(types=known_types(pattern.types), nodes=node_names(pattern.nodes))


def _add(reader: "Reader", mute: Mute) -> None:
    from kubelapse.store.mutes import add_mute
    from kubelapse.store.reader import Reader

    _, since, until, incident, pattern, *_ = mute
    if incident and incident not in {found.id for found in open_incidents(reader, EVERYTHING, reader.now)}:
        raise KubelapseError(f"No open incident has the id {incident!r}. 'kubelapse incidents' lists them.")
    number = add_mute(reader.store, *mute[1:])
    if pattern.clusters and not any(is_named(name, pattern.clusters) for name in reader.clusters):
        note(f"It matches none of the clusters {listed(reader.clusters)}.")
    elif mute.picks_nodes:
        nodes = muted_nodes(reader, mute)
        note(f"It matches {counted(len(nodes), 'node')} at present. {nodes.observed}".strip())
    if since > reader.now:
        note(f"Mute {number} lasts from {local_time(since)} until {local_time(until)}.")
        return
    after = Reader(reader.store, FULL_ACCESS)
    muted = sum(incident.values.muted for incident in open_incidents(after, EVERYTHING, after.now))
    note(f"Mute {number} lasts until {local_time(until)}. Open incidents now muted: {muted}.")


def _list(reader: "Reader", maintenance: Sequence["Maintenance"]) -> None:
    now = reader.now
    if coming := [mute for mute in reader.mutes if mute.until > max(now, mute.since)]:
        rows = [
            [str(mute.id), local_time(mute.since), local_time(mute.until), mute.covers, mute.reason]
            for mute in coming
        ]
        table = Table(["NUMBER", "FROM", "UNTIL", "COVERS", "REASON"], rows)
        show(Printout([table.without("FROM", all(mute.since <= now for mute in coming))]))
    else:
        note("Nothing is muted.")
    for planned in maintenance:
        note(f"The maintenance {planned.name} is next at {local_time(planned.cadence.after(now))}.")

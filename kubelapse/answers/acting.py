"""Carries out an action, as far as the caller may."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from kubelapse.answers.actions import AckAction, Action, MuteAction
from kubelapse.answers.printout import Printout, Table
from kubelapse.base.errors import KubelapseError, NoAccessError, UsageError
from kubelapse.base.labels import parse_selector
from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.base.times import MINUTE, local_time, parse_duration, parse_time
from kubelapse.base.words import counted, listed, printable
from kubelapse.config.incidents import known_types
from kubelapse.config.values import node_names, split_names
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.incidents.muting import muted_nodes
from kubelapse.history.served import Caller
from kubelapse.history.story.postmortem import find_incident
from kubelapse.incidents.rules import collection_down
from kubelapse.model.datasets.incident import Acknowledgement, Mute, Pattern
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.acknowledgements import add_acknowledgement
from kubelapse.store.database import Store
from kubelapse.store.mutes import add_mute, lift_mute
from kubelapse.store.reader import Reader

LONGEST_TEXT = 2000
_NOT_YOURS = "You may mute only your own workloads, and this is about none of them."


def perform(action: Action, store: Store, caller: Caller, zone: tzinfo | None) -> Printout:
    reader = Reader(store, caller.access)
    if isinstance(action, AckAction):
        return Printout(notes=[_acknowledge(reader, action, caller.name)])
    assert isinstance(action, MuteAction)
    if action == MuteAction(reason=action.reason):
        return _list_mutes(reader, zone)
    if not caller.mutable:
        raise NoAccessError("You may not mute. That takes 'can: [mute]' in your entry under 'access'.")
    store.refuse_if_read_only()
    own = Reader(store, caller.mutable)
    if action.lift is not None:
        return Printout(notes=[_lift(reader, own, action.lift, caller.name)])
    return Printout(notes=list(_mute(own, _mute_of(action, caller.name, reader.now, zone), zone)))


def _text(given: str, noun: str) -> str:
    if len(given) > LONGEST_TEXT:
        raise UsageError(f"The {noun} has {len(given):,} characters. Shorten it to {LONGEST_TEXT:,}.")
    return printable(given).strip()


def _acknowledge(reader: Reader, action: AckAction, author: str) -> str:
    incident = find_incident(reader, action.incident, EVERYTHING)
    namespaces = {workload.namespace for workload in incident.values.affected}
    share = reader.access.share_of(incident.cluster)
    if not namespaces and "*" not in share.namespaces:
        namespaces = set(reader.expand(share.namespaces)) or {"/"}
    reader.store.refuse_if_read_only()
    made = Acknowledgement(reader.now, author, _text(action.note, "note"), tuple(sorted(namespaces)))
    add_acknowledgement(reader.store, incident.id, made)
    return f"{author} has {incident.id}: {incident.title}." + (" The note is added." if made.note else "")


def _lift(reader: Reader, own: Reader, number: int, author: str) -> str:
    if any(mute.id == number and mute.until > reader.now for mute in reader.actions.mutes):
        if not own.actions.may_lift(number):
            raise NoAccessError(f"Mute {number} covers more than your own workloads, so you cannot lift it.")
        if lift_mute(reader.store, number, reader.now, author):
            return f"Lifted mute {number}."
    raise KubelapseError(f"There is no mute {number} in force. 'kubelapse mute' lists them.")


def _mute_of(action: MuteAction, author: str, now: int, zone: tzinfo | None) -> Mute:
    parts = action.cluster, action.type, action.namespace, action.workload, action.node
    pattern = Pattern(*map(split_names, parts))
    # An unset shell variable must not widen the mute.
    if any(part and not names for part, names in zip(parts, pattern, strict=True)):
        raise UsageError("A pattern is empty. Give a name, or '*' for all.")
    pattern = pattern._replace(types=known_types(pattern.types), nodes=node_names(pattern.nodes))
    labels = parse_selector(action.node_selector or "")
    if action.node_selector is not None and not labels:
        raise UsageError("The node selector is empty. Give one such as pool=blue.")
    if bool(action.incident) == bool(labels or any(pattern)):
        raise UsageError(
            "Give an incident's id, or else --node, --node-selector, --workload, -n, --type or --cluster."
        )
    if action.length is None:
        raise UsageError("A mute must expire. Say when, such as --for 2h.")
    since = now if action.start is None else parse_time(action.start, now, zone, ahead=True)
    if since < now - MINUTE:
        raise UsageError(
            f"{local_time(since, zone)} is in the past, which a mute cannot change. Give a later --from."
        )
    # It covers what the incident has at its start, so the incident must be there by then.
    since = max(since, now) if action.incident else since
    until, reason = since + parse_duration(action.length), _text(action.reason, "reason")
    return Mute(0, since, until, action.incident or "", pattern, reason, labels, author)


def _mute(reader: Reader, mute: Mute, zone: tzinfo | None) -> Iterator[str]:
    clusters = [name for name in reader.clusters if is_named(name, mute.pattern.clusters)]
    if mute.incident:
        found = [
            found for found in open_incidents(reader, EVERYTHING, reader.now) if found.id == mute.incident
        ]
        if not found:
            raise KubelapseError(
                f"No open incident has the id {mute.incident!r}. 'kubelapse incidents' lists them."
            )
        clusters = [found[0].cluster]
        if not reader.actions.may_mute(found[0].cluster, found[0].values):
            raise NoAccessError(_NOT_YOURS)
        if found[0].values.type == collection_down.RULE.type:
            # It has no rows that would say whose it is.
            mute = mute._replace(pattern=Pattern(tuple(clusters)))
    patterns = [mute.pattern] if reader.sees_everything else _within_access(reader, mute.pattern, clusters)
    numbers = [add_mute(reader.store, *mute._replace(pattern=pattern)[1:-1]) for pattern in patterns]
    if mute.pattern.clusters and not clusters:
        yield f"It matches none of the clusters {listed(reader.clusters)}."
    elif mute.picks_nodes:
        nodes = muted_nodes(reader, mute)
        yield f"It matches {counted(len(nodes), 'node')} at present. {nodes.observed}".strip()
    said, until = f"Mute {listed(map(str, numbers))} lasts", local_time(mute.until, zone)
    if mute.since > reader.now:
        yield f"{said} from {local_time(mute.since, zone)} until {until}."
        return
    after = Reader(reader.store, reader.access)
    muted = sum(incident.values.muted for incident in open_incidents(after, EVERYTHING, after.now))
    yield f"{said} until {until}. Open incidents now muted: {muted}."


def _within_access(reader: Reader, pattern: Pattern, clusters: Sequence[str]) -> list[Pattern]:
    """The pattern with the caller's clusters and namespaces by name, once for each set of namespaces."""
    by_namespaces = defaultdict(list)
    for cluster in clusters:
        allowed = reader.access.share_of(cluster).namespaces
        if "*" in allowed:
            by_namespaces[pattern.namespaces].append(cluster)
            continue
        of_workloads = [name.partition("/")[0] if "/" in name else "*" for name in pattern.workloads]
        names = (
            name for name in reader.expand(allowed) if not is_pattern(name) and is_named(name, of_workloads)
        )
        if own := tuple(sorted(name for name in names if is_named(name, pattern.namespaces))):
            by_namespaces[own].append(cluster)
    if not by_namespaces:
        raise NoAccessError(_NOT_YOURS)
    return [
        pattern._replace(clusters=tuple(where), namespaces=names) for names, where in by_namespaces.items()
    ]


def _list_mutes(reader: Reader, zone: tzinfo | None) -> Printout:
    now = reader.now
    if not (coming := [mute for mute in reader.actions.mutes if mute.until > max(now, mute.since)]):
        return Printout(notes=["Nothing is muted."])
    rows = [
        [
            str(mute.id),
            local_time(mute.since, zone),
            local_time(mute.until, zone),
            mute.covers,
            mute.author,
            mute.reason,
        ]
        for mute in coming
    ]
    table = Table(["NUMBER", "FROM", "UNTIL", "COVERS", "BY", "REASON"], rows)
    return Printout([table.without("FROM", all(mute.since <= now for mute in coming))])

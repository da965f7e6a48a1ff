"""Folds what happened again and again, or to many at once, into one line."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.times import MINUTE, format_duration
from kubelapse.base.words import counted, joined, listed, shortened
from kubelapse.history.story import wording
from kubelapse.model.datasets.listings import TimelineEntry
from kubelapse.model.replicas import ReplicatedValues, counts
from kubelapse.model.workload import Workload

# What is this far apart is told apart.
QUIET = 15 * MINUTE
# Fewer repeats than this, and fewer subjects, are each worth a line.
_REPEATS, _MANY = 3, 3


class Topic(StrEnum):
    """In the order of lines that have the same time, which is from cause to effect."""

    GAP = "gap"
    NODE = "node"
    CONFIG = "config"
    CHANGE = "change"
    ROLLOUT = "rollout"
    SCALING = "scaling"
    RUN = "run"
    PODS = "pods"
    COUNTS = "counts"
    INCIDENT = "incident"


_RANKS = {topic: rank for rank, topic in enumerate(Topic)}


class Happening(NamedTuple):
    """One thing that happened to one subject. Of pods, `text` follows their count: "ran out of memory"."""

    time: int
    about: Workload
    topic: Topic
    text: str
    # Repeats have the same. By default that is the text.
    key: Hashable = None
    # Follows a count of subjects that it happened to, if their texts differ. Empty if it must stay apart.
    shared: str = ""
    end: int | None = None
    # Of scalings and counts: the values before and after.
    states: tuple[ReplicatedValues, ...] = ()
    # Of pods: what is counted, which one this is, where it ran, and whether it outlasted the range.
    noun: str = ""
    member: str = ""
    node: str | None = None
    detail: str | None = None
    is_ongoing: bool = False


Group = Sequence[Happening]


def folded(happenings: Iterable[Happening], across: Container[Topic]) -> list[TimelineEntry]:
    """Oldest first. For the topics in `across`, many subjects may share a line."""
    lines: list[tuple[Happening, TimelineEntry]] = []
    ordered = sorted(happenings, key=attrgetter("time"))
    for together in _episodes(
        ordered,
        lambda happening: (happening.about.cluster, happening.topic, happening.shared, happening.noun),
    ):
        first = together[0]
        if (
            first.shared
            and first.topic in across
            and len({happening.about for happening in together}) >= _MANY
        ):
            lines.append((first, _of_many(together)))
            continue
        for repeats in _episodes(
            together, lambda happening: (happening.about, happening.key or happening.text)
        ):
            lines += ((repeats[0], entry) for entry in _of_one(repeats))
    # Of rollouts, only the endings have a key, and one ends before the next begins.
    lines.sort(key=lambda line: (line[1].time, _RANKS[line[0].topic], line[1].about, not line[0].key))
    return [entry for _, entry in lines]


def _episodes(ordered: Group, key: Callable[[Happening], Hashable]) -> Iterator[Group]:
    """Those with the same key, cut wherever it was quiet."""
    alike = defaultdict(list)
    for happening in ordered:
        alike[key(happening)].append(happening)
    for group in alike.values():
        first, reached = 0, group[0].time
        for index, happening in enumerate(group):
            if happening.time > reached + QUIET:
                yield group[first:index]
                first = index
            reached = max(reached, happening.end or happening.time)
        yield group[first:]


def _entry(group: Group, about: Workload, subject: str, text: str) -> TimelineEntry:
    first, end = group[0], max(happening.end or happening.time for happening in group)
    return TimelineEntry(
        first.time, end if end > first.time else None, first.topic.value, *about, subject, text
    )


def _of_one(group: Group) -> Iterator[TimelineEntry]:
    about, topic = group[0].about, group[0].topic
    subject = about.path or about.cluster
    if group[0].noun:
        yield _entry(group, about, subject, _of_pods(group))
    elif topic is Topic.COUNTS and group[0].states and len(group) > 1:
        states = [group[0].states[0], *(happening.states[1] for happening in group)]
        text = wording.count_story(states)
        yield _entry(group, about, subject, text + _dips(states))
    elif len(group) < _REPEATS:
        yield from (_entry([happening], about, subject, happening.text) for happening in group)
    else:
        yield _entry(group, about, subject, _repeated(group))


def _dips(states: Sequence[ReplicatedValues]) -> str:
    known = filter(None, map(counts, states))
    falls = [
        after.working < min(before.working, after.wanted)
        for before, after in pairwise(known)
        if before.working != after.working
    ]
    dips = sum(is_falling for is_falling, _ in groupby(falls))
    return f", falling {dips:,} times" if dips > 1 else ""


def _repeated(group: Group) -> str:
    last, times = group[-1], f"{len(group):,} times"
    if last.topic is Topic.SCALING:
        wanted = [
            replicas.wanted
            for happening in group
            for state in happening.states
            if (replicas := counts(state))
        ]
        return f"scaled {times}, between {min(wanted):,} and {max(wanted):,} replicas; last {last.text}"
    if last.topic is Topic.GAP:
        length = format_duration(
            sum((happening.end or happening.time) - happening.time for happening in group)
        )
        return f"{last.key}, {times} and for {length} in all"
    return (
        f"{last.text} ({times})"
        if len({happening.text for happening in group}) == 1
        else f"{times}; last: {last.text}"
    )


def _of_pods(group: Group, whose: str = "") -> str:
    first, members = group[0], {(happening.about, happening.member) for happening in group}
    count = counted(len(members), first.noun) if first.member else f"{first.noun}s"
    details: Counter[str] = Counter()
    for happening in group:
        if happening.detail:
            details[happening.detail] += (happening.end or happening.time) - happening.time
    said = "".join(f": {shortened(text, 300)}" for text, _ in details.most_common(1))
    said += f" (and {counted(len(details) - 1, 'other message')})" if len(details) > 1 else ""
    if ongoing := len({(happening.about, happening.member) for happening in group if happening.is_ongoing}):
        said += "; not over yet" if ongoing == len(members) else f"; not over yet for {ongoing:,}"
    return f"{count}{whose} {first.text}{said}"


def _of_many(group: Group) -> TimelineEntry:
    first, subjects = group[0], {happening.about for happening in group}
    noun = {Topic.NODE: "node", Topic.INCIDENT: "incident"}.get(first.topic, "workload")
    count = counted(len(subjects), noun)
    if first.topic is Topic.PODS:
        text = _of_pods(group, f" of {count}")
    else:
        is_alike = (
            first.topic in (Topic.NODE, Topic.CHANGE) and len({happening.text for happening in group}) == 1
        )
        text = f"{count} {first.text if is_alike else first.shared}"
        if first.topic is Topic.COUNTS and first.states:
            text += _of_shortages(group)
    return _entry(
        group,
        Workload(first.about.cluster, "", "", "", ""),
        listed((workload.path for workload in subjects), 2),
        text,
    )


def _of_shortages(group: Group) -> str:
    moves = [
        (happening.about, old, new)
        for happening in group
        if (old := counts(happening.states[0])) and (new := counts(happening.states[1]))
    ]
    fell = {about for about, old, new in moves if new.working < min(old.working, new.wanted)}
    down = {about for about, _, new in moves if about in fell and not new.working}
    left = sum({about: new.working < new.wanted for about, _, new in moves}.values())
    parts = (
        f"{len(fell):,} lost replicas" if fell else "",
        f"{len(down):,} had none left" if down else "",
        f"{left:,} stayed short" if left else "all ended with what they wanted",
    )
    return f": {joined(', ', *parts)}"

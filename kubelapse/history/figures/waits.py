"""How long it took to get what was asked for: an agent on a new node, or more replicas."""

import statistics
from collections.abc import Iterable
from math import ceil
from typing import NamedTuple

from kubelapse.base.times import format_duration
from kubelapse.base.words import counted, joined
from kubelapse.model.replicas import ReplicatedValues, counts
from kubelapse.model.rows import Event, Row


class Waits(NamedTuple):
    # In ms, of those that were observed from start to end.
    lengths: list[int]
    # Those that were given up or are still going on, and those that a gap cut into.
    unfinished: int = 0
    unobserved: int = 0

    @property
    def figures(self) -> dict[str, float | None]:
        """In ms. The percentile is one of the waits, and never a value between two."""
        ordered = sorted(self.lengths)
        if not ordered:
            return dict.fromkeys(("median", "p95", "worst"))
        return {
            "median": statistics.median(ordered),
            "p95": ordered[ceil(len(ordered) * 95 / 100) - 1],
            "worst": ordered[-1],
        }

    def in_words(self, noun: str) -> str:
        """Empty if nothing waited."""
        median, p95, worst = (format_duration(round(length or 0)) for length in self.figures.values())
        parts = (
            f"median {median}, 95th percentile {p95}, worst {worst}, over {counted(len(self.lengths), noun)}"
            if self.lengths
            else "",
            f"{counted(self.unfinished, noun)} did not get there" if self.unfinished else "",
            f"{counted(self.unobserved, noun)} not observed throughout" if self.unobserved else "",
        )
        return joined("; ", *parts)


def scale_up_waits(rows: Iterable[Row[ReplicatedValues]]) -> Waits:
    """From each rise of one workload's wanted replicas until that many are available."""
    lengths, unfinished, unobserved = [], 0, 0
    # When each was asked for, and how many replicas end it.
    waiting: list[tuple[int, int]] = []
    wanted, working = None, 0
    for row in rows:
        if not (replicas := counts(row.values)):
            unfinished += len(waiting) if row.event is Event.DELETED else 0
            unobserved += len(waiting) if row.event is not Event.DELETED else 0
            waiting, wanted = [], None if row.event is Event.DELETED else wanted
            continue
        if wanted is not None and replicas.wanted > wanted:
            # Replicas that came with the very row that asks for them came between two polls.
            if row.event is Event.CHANGED and not working < replicas.wanted <= replicas.working:
                waiting.append((row.time, replicas.wanted))
            else:
                unobserved += 1
        wanted, working = replicas.wanted, replicas.working
        lengths += [row.time - asked for asked, goal in waiting if goal <= replicas.working]
        unfinished += sum(goal > max(wanted, replicas.working) for _, goal in waiting)
        waiting = [(asked, goal) for asked, goal in waiting if replicas.working < goal <= wanted]
    return Waits(lengths, unfinished + len(waiting), unobserved)

"""The scheduler gives a verdict on every node. Most are about nodes that the pod was never meant for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.base.words import shortened
from kubelapse.model.causes.causes import NOT_SCHEDULED, Blocked, Obstacle, PlacementCause, Stated

_LONGEST_READ = 20_000
_VERDICTS = re.compile(r"\d+/\d+ nodes are available: (.*)", re.DOTALL)
_AFTERWORD = re.compile(r"\. (?:preemption:|no new claims|not found|still not schedulable)")
# From the likeliest to stand in the pod's way. A node gets one of the first five only if it suits the pod.
_OBSTACLES = {
    Obstacle.ROOM: "Insufficient |Too many pods",
    Obstacle.HOST_PORT: "free ports",
    Obstacle.VOLUME: r"(?i)volume(?! node affinity| zone|'s node affinity)|free storage",
    Obstacle.POD_AFFINITY: "pod affinity rules",
    Obstacle.SPREAD: "anti-affinity|topology spread",
    Obstacle.VOLUME_ZONE: "(?i)volume",
    Obstacle.CORDON: "were unschedulable",
    Obstacle.TAINT: "taint",
    Obstacle.SELECTOR: "node affinity|node selector|NodeAffinity|prefilter result",
}
_RANKS = [*list(_OBSTACLES)[:5], Obstacle.OTHER, *list(_OBSTACLES)[5:]]


class Verdict(NamedTuple):
    obstacle: Obstacle
    words: str
    nodes: int

    @property
    def is_of_suitable_nodes(self) -> bool:
        """Whether those nodes are open to the pod, and near its volumes."""
        return _RANKS.index(self.obstacle) <= _RANKS.index(Obstacle.OTHER)


def verdicts_in(message: str) -> tuple[Verdict, ...]:
    """From a pod's PodScheduled condition. The likeliest to matter come first."""
    if not (found := _VERDICTS.match(message[:_LONGEST_READ])):
        return (Verdict(_obstacle_in(message), shortened(message), 0),) if message else ()
    verdicts = []
    for text in re.split(r", (?=\d+ )", _AFTERWORD.split(found[1])[0].rstrip(". \n")):
        count, _, words = text.partition(" ") if re.match(r"\d{1,9} ", text) else ("0", "", text)
        verdicts.append(Verdict(_obstacle_in(words), words, int(count)))
    return tuple(sorted(verdicts, key=lambda verdict: (_RANKS.index(verdict.obstacle), verdict.words)))


def verdicts_in_words(verdicts: Iterable[Verdict]) -> str:
    """Those that can matter, without their counts, which change as unrelated nodes come and go."""
    verdicts = list(verdicts)
    kept = [verdict for verdict in verdicts if verdict.is_of_suitable_nodes]
    if not kept and any(verdict.obstacle is Obstacle.VOLUME_ZONE for verdict in verdicts):
        kept = [verdict for verdict in verdicts if verdict.obstacle is not Obstacle.SELECTOR]
    return shortened(", ".join(verdict.words for verdict in kept or verdicts))


def obstacle(cause: PlacementCause) -> Obstacle:
    """What keeps a pending pod from a node."""
    if isinstance(cause, Blocked):
        return Obstacle.OTHER
    if not isinstance(cause, Stated):
        return Obstacle.NO_ANSWER if cause == NOT_SCHEDULED else Obstacle.OTHER
    return Obstacle.GATE if cause.reason == "SchedulingGated" else _obstacle_in(cause.message or "")


def _obstacle_in(words: str) -> Obstacle:
    return next((found for found, signs in _OBSTACLES.items() if re.search(signs, words)), Obstacle.OTHER)

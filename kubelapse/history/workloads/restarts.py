"""Puts the restarts of some pods into words."""

from collections.abc import Iterable

from kubelapse.base.times import MINUTE, format_duration
from kubelapse.base.words import counted
from kubelapse.model.datasets.finding import FindingValues
from kubelapse.model.datasets.placement import PlacementValues
from kubelapse.model.datasets.pod import PodValues

Restarted = PodValues | PlacementValues | FindingValues


def restarts_in_words(pods: Iterable[Restarted], moment: int, already_said: str | None = None) -> str:
    """`412 restarts, the last 4 min ago: container main exited with code 1`. Empty if there were none."""
    if not (restarted := [pod for pod in pods if pod.restarts]):
        return ""
    counts = {pod.restarts or 0 for pod in restarted}
    latest = max(restarted, key=lambda pod: pod.lastExitAt or 0)
    words = counted(max(counts), "restart")
    if len(restarted) > 1:
        words = f"{words} each" if len(counts) == 1 else f"up to {words} each"
    if latest.lastExitAt:
        words += f", the last {_ago(moment - latest.lastExitAt)}"
    is_news = latest.lastExit and latest.lastExit not in (already_said or "")
    return f"{words}: {latest.lastExit}" if is_news else words


def _ago(length: int) -> str:
    """Without seconds, so that `--watch` does not see a new answer each time."""
    return f"{format_duration(length - length % MINUTE)} ago" if length >= MINUTE else "under a minute ago"

"""A workload's rollouts, as a lane of its chart and as a table."""

from collections.abc import Sequence

from markupsafe import Markup

from kubelapse.base.times import format_duration
from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.bars import Mark
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Answer
from kubelapse.history.workloads.rollouts import Rollout
from kubelapse.model.datasets.rollout import ROLLOUTS, Outcome
from kubelapse.model.datasets.workload_listings import ROLLOUT_STATUSES
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_AT_ONCE = 8
# For each outcome: the state that colours its bar, the one that colours its badge, and its words.
_LOOKS: dict[str, tuple[str, str, str]] = {
    Outcome.PROGRESSING: ("updating", "progressing", "progressing"),
    Outcome.WAITING: ("waiting", "waiting", "waiting"),
    Outcome.STALLED: ("stalled", "stalled", "stalled"),
    Outcome.COMPLETE: ("updating", "complete", "complete"),
    Outcome.SUPERSEDED: ("superseded", "superseded", "superseded"),
    Outcome.ROLLED_BACK: ("stalled", "stalled", "rolled back"),
    Outcome.DELETED: ("superseded", "deleted", "workload deleted"),
    Outcome.UNKNOWN: ("unobserved", "unobserved", "not observed"),
}


def marks(found: Sequence[Rollout]) -> list[Mark]:
    return [
        Mark(state, rollout.seen, f"{rollout.change} ({words})")
        for rollout in found
        if rollout.values.outcome != Outcome.UNKNOWN
        for state, _, words in [_LOOKS[rollout.values.outcome]]
    ]


def table(view: View, workload: Workload, found: Answer[Rollout]) -> Markup:
    shown, pages = page_of(view.url, found[::-1], _AT_ONCE, "rollouts")
    columns = ("Started", "Ended", "#Took", "Change", "Outcome", "Updated")
    return sections.listing(
        view,
        "Rollouts",
        found,
        markup.table(columns, (_row(view, rollout) for rollout in shown)),
        pages,
        if_none="There was none in this range",
        download={
            text: view.over_range(dataset, Filter(workload=workload))
            for text, dataset in (("CSV", ROLLOUT_STATUSES), ("Rollout changes CSV", ROLLOUTS))
        },
    )


def _row(view: View, rollout: Rollout) -> tuple[object, ...]:
    values, seen, progress = rollout

    def time(exact: int | None, latest: int) -> Markup:
        return view.time_link(exact) if exact else view.time_link(latest) + " or earlier"

    _, state, words = _LOOKS[values.outcome]
    return (
        view.clock(values.started)
        if values.reconstructed and values.started
        else time(values.started, seen.start),
        time(values.ended, seen.end) if values.is_over and values.outcome != Outcome.UNKNOWN else None,
        format_duration(values.ended - values.started) if values.started and values.ended else None,
        rollout.change,
        markup.badge(state, words),
        markup.bar(*progress, "updating") if progress else "unknown",
    )

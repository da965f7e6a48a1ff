"""How workloads stand against their targets."""

from markupsafe import Markup

from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.figures.targets import attainment_in_words
from kubelapse.model.datasets.listings import TARGETS, Attainment
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_STATES = {"missed": "critical", "not proven": "unknown", "met": "ok", "deleted": "deleted"}
# A phone labels only the columns of numbers.
_COLUMNS = ("State", "#Attained", "Name", "Target", "#Wanted", "#Budget left", "Note")


def section(view: View, at_once: int) -> Markup:
    def row(found: Attainment) -> tuple[object, ...]:
        standing, figure, *others = attainment_in_words(found)
        badge = markup.badge(_STATES[standing], standing)
        return badge, markup.strong(figure), view.object_link(found.about), found.name, *others

    found = view.targets.attainments(view.reader, view.filter, view.moment)
    shown, pages = page_of(view.url, found, at_once, "targets")
    columns = _COLUMNS if any(attainment_in_words(found).note for found in shown) else _COLUMNS[:-1]
    return sections.listing(
        view,
        "Targets",
        found,
        markup.table(columns, (row(found)[: len(columns)] for found in shown)),
        pages,
        if_none="No workload matches a target",
        aside="Each over its own window",
        download=view.at_moment(TARGETS, view.filter),
    )


def facts(view: View, workload: Workload) -> dict[str, object]:
    return {
        f"Target {found.name}: {wanted}": markup.joined(
            (
                markup.badge(_STATES[standing], standing),
                f"{figure}, budget left: {budget}",
                f"({note})" if note else None,
            ),
            " ",
        )
        for found in view.targets.attainments(view.reader, Filter(workload=workload), view.moment)
        for standing, figure, wanted, budget, note in [attainment_in_words(found)]
    }

"""How workloads stand against their targets."""

from markupsafe import Markup

from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.figures.targets import COLUMNS, attainment_in_words, has_planned_work
from kubelapse.model.datasets.listings import TARGETS, Attainment
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_STATES = {False: "critical", None: "unknown", True: "ok"}


def section(view: View, at_once: int) -> Markup:
    def row(found: Attainment) -> tuple[object, ...]:
        standing, *figures = attainment_in_words(found)
        return markup.badge(_STATES[found.met], standing), view.object_link(found.about), found.name, *figures

    found = view.targets.attainments(view.reader, view.filter, view.moment)
    shown, pages = page_of(view.url, found, at_once, "targets")
    return sections.listing(
        view,
        "Targets",
        found,
        markup.table((COLUMNS[0], "Name", "Target", *COLUMNS[1:]), map(row, shown)),
        pages,
        if_none="No workload matches a target",
        aside="Each over its own window",
        download=view.at_moment(TARGETS, view.filter),
    )


def facts(view: View, workload: Workload) -> dict[str, object]:
    return {
        f"Target {found.name}: {wanted}": markup.joined(
            (
                markup.badge(_STATES[found.met], standing),
                f"{bounds}, budget left: {left}",
                f"(without planned work: {without})" if has_planned_work(found) else "",
            ),
            " ",
        )
        for found in view.targets.attainments(view.reader, Filter(workload=workload), view.moment)
        for standing, wanted, _, bounds, left, without in [attainment_in_words(found)]
    }

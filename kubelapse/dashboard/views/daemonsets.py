"""Every DaemonSet, worst first, or the one that the URL names."""

from collections.abc import Iterable

from markupsafe import Markup

from kubelapse.dashboard import details, markup, workloads
from kubelapse.dashboard.listing import Column
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import daemonset
from kubelapse.history.workloads.daemonsets import reach
from kubelapse.history.workloads.health import Status
from kubelapse.history.workloads.status import statuses
from kubelapse.model.datasets.daemonset import DAEMONSETS


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("workload"):
        return details.of_named(view, DAEMONSETS, name, "DaemonSet", daemonset.parts)
    found = statuses(view.reader, view.filter, view.moment, view.open_incidents, [DAEMONSETS])
    misscheduled = workloads.number_column(DAEMONSETS, "numberMisscheduled")
    columns = [
        *workloads.leading_columns(view),
        *workloads.coverage_columns(view),
        workloads.number_column(DAEMONSETS, "updatedNumberScheduled"),
        misscheduled._replace(cell=_misscheduled),
        Column(
            "#Meant for",
            _reach,
            lambda status: status.computed.desiredNumberScheduled if status.computed else 0,
            "Computed from its rules",
        ),
        workloads.changed_column(view),
    ]
    return [workloads.listing(view, "DaemonSets", "DaemonSet", found, columns, DAEMONSETS)]


def _reach(status: Status) -> str | None:
    return reach(status.computed) if status.computed else None


def _misscheduled(status: Status) -> Markup | int | None:
    reported, computed = getattr(status.row.values, "numberMisscheduled", None), status.computed
    if computed and computed.stale and computed.numberMisscheduled != reported:
        return markup.joined((f"{reported:,} ", markup.dim(f"(computed {computed.numberMisscheduled:,})")))
    return reported

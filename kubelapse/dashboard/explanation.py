"""The nodes or pods behind a workload's counters, and those counters."""

from collections.abc import Sequence

from markupsafe import Markup

from kubelapse.base.words import counted, listed
from kubelapse.dashboard import markup
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.workloads.explanation import Explanation, Group
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.workload_listings import REASONS
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_AT_ONCE = 12
_MOST_LINKS = 5
_ROOM_FOR_NAMES = 60


def reasons(view: View, found: Explanation) -> Markup:
    family = family_of(found.workload)
    is_of_nodes = family.pods is PLACEMENTS

    def row(group: Group) -> tuple[object, ...]:
        noun = "node" if is_of_nodes else "pod" if group.pods else "replica"
        count = markup.strong(counted(len(group.members), noun))
        why = markup.joined((count, found.detail(group) or group.reason), ": ")
        why = markup.joined((why, markup.dim(group.reason) if group.detail else None), " ")
        if not is_of_nodes and (since := group.since(view.clock)):
            why = markup.joined((why, markup.dim(f"since {since}")), " ")
        members = (
            (_few_nodes(view, found.workload, group), group.since(view.time_link) or None)
            if is_of_nodes
            else (
                markup.tooltip(listed(group.pods, 1), listed(group.pods, 30)),
                node_links(view, found.workload.cluster, group.nodes),
            )
        )
        return markup.badge(group.state), markup.with_restarts(why, group.restarts(found.time)), *members

    shown, pages = page_of(view.url, found.groups, _AT_ONCE, "page" if is_of_nodes else "pods")
    columns = ("State", "Why", *(("Nodes", "Since") if is_of_nodes else ("Pods", "Nodes")))
    downloads = {"CSV": REASONS, "Each node CSV" if is_of_nodes else "Each pod CSV": family.pods}
    links = [
        view.download_link(view.at_moment(dataset, Filter(workload=found.workload)), text)
        for text, dataset in downloads.items()
    ]
    return markup.section(
        "Nodes, and why" if is_of_nodes else "Pods, and why",
        *(markup.notice("unobserved", note) for note in found.notes),
        markup.table(columns, map(row, shown)) if shown else None,
        markup.empty("It has no pod") if found.computed and not shown else None,
        pages,
        links=links if shown else [],
    )


def _few_nodes(view: View, daemonset: Workload, group: Group) -> Markup:
    """A DaemonSet's nodes can be thousands, so the rest are a link away."""
    nodes = group.nodes
    most = max(_ROOM_FOR_NAMES // len(nodes[0]), 2) if group.reason or group.has_restarted else 1
    links = [view.node_link(daemonset.cluster, node) for node in nodes[: min(most, _MOST_LINKS)]]
    unfiltered = dict.fromkeys(("search", "selector", "namespace"))
    everyone = view.url.to(
        "nodes",
        workload=daemonset.path,
        state=group.state,
        why=group.key,
        in_=daemonset.cluster,
        **unfiltered,
    )
    return markup.first_few(links, len(nodes), everyone)


def node_links(view: View, cluster: str, nodes: Sequence[str]) -> Markup:
    links = [view.node_link(cluster, node) for node in nodes]
    few, rest = links[:_MOST_LINKS], links[_MOST_LINKS:]
    more = markup.folded(f"and {len(rest):,} more", markup.first_few(rest, len(rest))) if rest else None
    return markup.joined((markup.first_few(few, len(few)), more))


def counters(found: Explanation) -> Markup:
    """The computed counts are shown only where they differ."""
    family, differing = family_of(found.workload), found.differing

    def row(name: str) -> tuple[object, ...]:
        field, computed = family.dataset.fields[name], getattr(found.computed, name, None)
        beside = (
            [markup.badge("stale", f"{computed:,}") if name in differing else computed] if differing else []
        )
        return (
            markup.joined((field.label, markup.dim(name)), " "),
            getattr(found.reported, name),
            *beside,
            field.help,
        )

    if not found.computed:
        aside = "Not checked: nodes or pods were not observed"
    elif not differing:
        aside = "Our own count of the pods agrees"
    else:
        aside = (
            "The controller has not recounted"
            if found.coverage and found.coverage.stale
            else "They differ for the moment"
        )
    columns = ("Field", "#Reported", *(["#Computed"] if differing else []), "What it counts")
    return markup.section("Counters", markup.table(columns, map(row, family.counters)), aside=aside)

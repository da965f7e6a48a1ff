"""The why command."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import local_time, note, print_json, print_table, printable, styled
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.fields import Dataset
from kubelapse.model.placement import COUNTERS
from kubelapse.model.scale import SCALES
from kubelapse.model.words import listed

if TYPE_CHECKING:
    from kubelapse.history.pods import ReplicaExplanation
    from kubelapse.history.why import Explanation


def why(
    command: Context,
    name: Annotated[str, Argument(metavar="NAMESPACE/NAME", show_default=False)],
    kind: options.Kind = "",
    at: options.At = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Show the nodes or pods behind a workload's counters, and the reason for each."""
    from kubelapse.history.why import Explanation
    from kubelapse.history.wording import running_images

    with open_history(command) as (querier, only):
        moment = past_moment(querier, at)
        workload = querier.find_workload(name.strip(), kind.strip(), only, moment)
        found = (
            querier.explain(workload, moment)
            if workload.is_daemonset
            else querier.explain_replicas(workload, moment)
        )
        if output is options.Output.JSON:
            print_json(found.to_json())
        else:
            where = f" in {workload.cluster}" * (len(querier.clusters) > 1)
            title = f"{workload.path}{where} at {local_time(moment)}"
            if isinstance(found, Explanation):
                _print_daemonset(title, found)
            else:
                _print_replicas(title, found)
            if found.reported and not found.images.keys() <= {found.reported.images}:
                print(f"\nImages: {printable(running_images(found.reported.images, found.images))}")
    for text in found.notes:
        note(text)


def _print_daemonset(title: str, found: "Explanation") -> None:
    from kubelapse.history.why import grouped, reach

    print(printable(title + (f": should run on {reach(found.computed)}" if found.computed else "")))
    if found.reported:
        is_stale = found.computed and found.computed.stale
        lines = {"reported (stale)" if is_stale else "reported": found.reported._asdict()}
        _print_counters(
            DAEMONSETS, COUNTERS, lines | ({"computed": found.computed._asdict()} if found.computed else {})
        )
    if found.nodes:
        print()
        print_table(
            ("STATE", "COUNT", "NODES", "SINCE", "WHY"),
            (
                (
                    styled(group.state),
                    str(len(group.nodes)),
                    listed((placed.node for placed in group.nodes), 6 if group.reason else 2),
                    group.since(local_time) if group.reason else "",
                    ": ".join(filter(None, (group.reason, found.detail(group)))),
                )
                for group in grouped(found.nodes)
            ),
        )


def _print_replicas(title: str, found: "ReplicaExplanation") -> None:
    from kubelapse.history import pods

    wanted = found.reported and found.reported.specReplicas
    print(
        printable(f"{found.workload.full_kind} {title}" + ("" if wanted is None else f": wants {wanted:,}"))
    )
    if found.reported:
        lines = {"reported": found.reported._asdict()} | (
            {"computed": found.computed} if found.computed else {}
        )
        _print_counters(SCALES, pods.COUNTERS, lines)
    if found.pods:
        print()
        print_table(
            ("STATE", "COUNT", "PODS", "NODES", "WHY"),
            (
                (
                    styled(group.state),
                    str(len(group.pods)),
                    listed(filter(None, (pod.name for pod in group.pods)), 1),
                    listed(group.nodes, 4 if group.reason else 2),
                    ": ".join(filter(None, (group.reason, group.detail))),
                )
                for group in found.groups
            ),
        )


def _print_counters(
    dataset: Dataset, names: Sequence[str], lines: Mapping[str, Mapping[str, object]]
) -> None:
    print()
    print_table(
        ("", *(dataset.fields[name].label.upper() for name in names)),
        (
            [title, *("?" if counts[name] is None else str(counts[name]) for name in names)]
            for title, counts in lines.items()
        ),
    )

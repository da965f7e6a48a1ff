"""The why command."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import local_time, note, print_json, print_table, printable, styled
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.placement import COUNTERS
from kubelapse.model.words import listed

if TYPE_CHECKING:
    from kubelapse.history.why import Explanation


def why(
    command: Context,
    daemonset: Annotated[str, Argument(metavar="NAMESPACE/DAEMONSET", show_default=False)],
    at: options.At = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Show the nodes behind a DaemonSet's counters, and the reason for each."""
    from kubelapse.history.why import reach

    with open_history(command) as (querier, only):
        moment = past_moment(querier, at)
        workload = querier.find_daemonset(daemonset.strip(), only, moment)
        found = querier.explain(workload, moment)
        if output is options.Output.JSON:
            print_json(found.to_json())
        else:
            should = f": should run on {reach(found.computed)}" if found.computed else ""
            where = f" in {workload.cluster}" * (len(querier.clusters) > 1)
            print(printable(f"{workload.path}{where} at {local_time(moment)}{should}"))
            _print_counters(found)
            _print_nodes(found)
    for text in found.notes:
        note(text)


def _print_counters(found: "Explanation") -> None:
    def line(title: str, values: object) -> list[str]:
        return [
            title,
            *("?" if (count := getattr(values, name)) is None else str(count) for name in COUNTERS),
        ]

    if found.reported:
        is_stale = found.computed and found.computed.stale
        lines = [line("reported (stale)" if is_stale else "reported", found.reported)]
        lines += [line("computed", found.computed)] if found.computed else []
        print()
        print_table(("", *(DAEMONSETS.fields[name].label.upper() for name in COUNTERS)), lines)


def _print_nodes(found: "Explanation") -> None:
    from kubelapse.history.why import grouped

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

"""The answer of `kubelapse nodes`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import NodesQuestion
from kubelapse.answers.request import Asking, digest_of
from kubelapse.base.words import counted, listed
from kubelapse.history.workloads.node_states import NodeHealth
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.placement import COVERAGE
from kubelapse.model.records import ALL_NAMESPACES
from kubelapse.model.rows import Filter

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


def nodes(asking: Asking, question: NodesQuestion) -> Printout:
    """The selector picks nodes, and the namespaces pick the DaemonSets."""
    only, moment = asking.only, asking.past_moment(question.at)
    answer = asking.querier.node_healths(
        Filter(only.clusters, selector=only.selector), replace(only, selector=()), moment
    )
    found = sorted(answer, key=lambda node: (node.cluster, node.name))
    forms, notes = [node.to_json() for node in found], [str(answer.observed)]
    querier, daemonsets = asking.querier, replace(only, selector=())
    is_unmatched = daemonsets.picks_workloads and not querier.state_at(DAEMONSETS, daemonsets, moment)
    notes += ["No DaemonSet matches."] * is_unmatched
    everywhere = querier.observed([COVERAGE], Filter(only.clusters, (ALL_NAMESPACES,)), moment)
    if answer.observed.is_complete and not (only.namespaces or everywhere.is_complete):
        notes.append("Only some namespaces are on record. A node may lack the DaemonSets of others.")
    printout = Printout(notes=notes, digest=digest_of(forms, notes))
    if question.check:
        printout.failure = (
            _failure(found, answer.observed.is_complete) or "no DaemonSet matches" * is_unmatched
        )
    if question.output == "json":
        printout.json = forms
    elif found:
        table = Table(["CLUSTER", "NODE", "READY", "CORDONED", "KUBELET", "LACKS"], list(map(_row, found)))
        printout.blocks += (table.without("CLUSTER", not asking.has_many_clusters), "", _progress(found))
    else:
        notes.insert(0, f"No node that matches was on record at {asking.written(moment)}.")
    return printout


def _row(node: NodeHealth) -> list[str]:
    values, lacking = node.values, node.lacking
    return [
        node.cluster,
        node.name,
        _ANSWERS[values.ready if values else None],
        _ANSWERS[values.is_cordoned if values else None],
        (values.kubeletVersion if values else None) or "unknown",
        "unknown" if lacking is None else listed(lacking, 8),
    ]


def _progress(found: Sequence[NodeHealth]) -> str:
    versions = Counter(
        (node.values.kubeletVersion if node.values else None) or "an unknown version" for node in found
    )
    parts = ", ".join(f"{count:,} on {version}" for version, count in sorted(versions.items()))
    return f"{counted(len(found), 'node')}: {parts}."


def _failure(found: Sequence[NodeHealth], is_complete: bool) -> str:
    known = [node.values for node in found if node.values]
    counts = {
        "not ready": sum(not values.ready for values in known),
        "cordoned": sum(values.is_cordoned for values in known),
        "without an agent": sum(bool(node.lacking) for node in found),
    }
    faults = [f"{counted(count, 'node')} {words}" for words, count in counts.items() if count]
    if not is_complete or any(node.lacking is None for node in found):
        faults.append("not all was observed")
    return ", ".join(faults) or "no node matches" * (not found)

"""The answer of `kubelapse nodes`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import NodesQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.words import counted, listed
from kubelapse.history.querying import state_at
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.workloads.node_states import NodeHealth, node_healths
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.placement import COVERAGE
from kubelapse.model.records import ALL_NAMESPACES
from kubelapse.model.rows import Filter

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


class NodeAnswer(NamedTuple):
    """What was not observed is null."""

    cluster: str
    node: str
    ready: bool | None
    cordoned: bool | None
    kubeletVersion: str | None
    lacking: list[str] | None


def answer(request: Request, question: NodesQuestion) -> Reply[Answer[NodeAnswer]]:
    """The selector picks nodes, and the namespaces pick the DaemonSets."""
    reader, filter, moment = request.reader, request.filter, request.past_moment(question.at)
    daemonsets = replace(filter, selector=())
    healths = node_healths(reader, Filter(filter.clusters, selector=filter.selector), daemonsets, moment)
    found = Answer(sorted(map(_node, healths), key=itemgetter(0, 1)), healths.observed)
    notes, failure = [str(found.observed)], _failure(found)
    if daemonsets.picks_workloads and not state_at(reader, DAEMONSETS, daemonsets, moment):
        notes.append("No DaemonSet matches.")
        failure = failure or "no DaemonSet matches"
    everywhere = Observed(reader, [COVERAGE], Filter(filter.clusters, (ALL_NAMESPACES,)), moment)
    if found.observed.is_complete and not (filter.namespaces or everywhere.is_complete):
        notes.append("Only some namespaces are on record. A node may lack the DaemonSets of others.")
    if not found:
        if_none = f"No node that matches was on record at {request.written(moment)}."
        return Reply(found, notes, if_none=if_none, failure=failure)
    table = Table(["CLUSTER", "NODE", "READY", "CORDONED", "KUBELET", "LACKS"], list(map(_row, found)))
    blocks = table.without("CLUSTER", not request.has_many_clusters), "", _progress(found)
    return Reply(found, notes, lambda: blocks, failure=failure, essence=found)


def _node(health: NodeHealth) -> NodeAnswer:
    if not (values := health.values):
        return NodeAnswer(health.cluster, health.name, None, None, None, None)
    return NodeAnswer(
        health.cluster, health.name, values.ready, values.cordoned, values.kubeletVersion, health.lacking
    )


def _row(node: NodeAnswer) -> list[str]:
    lacking = "unknown" if node.lacking is None else listed(node.lacking, 8)
    return [
        *node[:2],
        _ANSWERS[node.ready],
        _ANSWERS[node.cordoned],
        node.kubeletVersion or "unknown",
        lacking,
    ]


def _progress(found: Sequence[NodeAnswer]) -> str:
    versions = Counter(node.kubeletVersion or "an unknown version" for node in found)
    parts = ", ".join(f"{count:,} on {version}" for version, count in sorted(versions.items()))
    return f"{counted(len(found), 'node')}: {parts}."


def _failure(found: Answer[NodeAnswer]) -> str:
    counts = {
        "not ready": sum(node.ready is False for node in found),
        "cordoned": sum(bool(node.cordoned) for node in found),
        "without an agent": sum(bool(node.lacking) for node in found),
    }
    faults = [f"{counted(count, 'node')} {words}" for words, count in counts.items() if count]
    if not found.observed.is_complete or any(node.lacking is None for node in found):
        faults.append("not all was observed")
    return ", ".join(faults) or ("" if found else "no node matches")

"""The answer of `kubelapse why`."""

from collections.abc import Iterator, Mapping, Sequence

from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import WhyQuestion
from kubelapse.answers.request import Asking
from kubelapse.base.words import listed
from kubelapse.history.story.wording import running_images
from kubelapse.history.workloads import pods
from kubelapse.history.workloads.pods import ReplicaExplanation
from kubelapse.history.workloads.why import Explanation, grouped, reach
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.placement import COUNTERS
from kubelapse.model.datasets.scale import SCALES


def why(asking: Asking, question: WhyQuestion) -> Printout:
    querier, moment = asking.querier, asking.past_moment(question.at)
    workload = querier.find_workload(question.name.strip(), question.kind.strip(), asking.only, moment)
    found = (
        querier.explain(workload, moment)
        if workload.is_daemonset
        else querier.explain_replicas(workload, moment)
    )
    if question.output == "json":
        return Printout(json=found.to_json(), notes=found.notes)
    title = (
        workload.path + f" in {workload.cluster}" * asking.has_many_clusters + f" at {asking.written(moment)}"
    )
    blocks = list(
        _of_daemonset(asking, title, found) if isinstance(found, Explanation) else _of_replicas(title, found)
    )
    if found.reported and not found.images.keys() <= {found.reported.images}:
        blocks += ("", f"Images: {running_images(found.reported.images, found.images)}")
    return Printout(blocks, notes=found.notes)


def _of_daemonset(asking: Asking, title: str, found: Explanation) -> Iterator[str | Table]:
    yield title + (f": should run on {reach(found.computed)}" if found.computed else "")
    if found.reported:
        is_stale = found.computed and found.computed.stale
        lines = {"reported (stale)" if is_stale else "reported": found.reported._asdict()}
        lines |= {"computed": found.computed._asdict()} if found.computed else {}
        yield from ("", _counters(DAEMONSETS, COUNTERS, lines))
    if found.nodes:
        rows = [
            [
                group.state,
                str(len(group.nodes)),
                listed(
                    (placed.node for placed in group.nodes), 6 if group.reason or group.has_restarted else 2
                ),
                group.since(asking.written) if group.reason else "",
                _why(group.reason, found.detail(group), group.restarts(found.time)),
            ]
            for group in grouped(found.nodes)
        ]
        yield from ("", Table(["STATE", "COUNT", "NODES", "SINCE", "WHY"], rows, "STATE"))


def _of_replicas(title: str, found: ReplicaExplanation) -> Iterator[str | Table]:
    wanted = found.reported and found.reported.specReplicas
    yield f"{found.workload.full_kind} {title}" + ("" if wanted is None else f": wants {wanted:,}")
    if found.reported:
        lines = {"reported": found.reported._asdict()} | (
            {"computed": found.computed} if found.computed else {}
        )
        yield from ("", _counters(SCALES, pods.COUNTERS, lines))
    if found.pods:
        rows = [
            [
                group.state,
                str(len(group.pods)),
                listed(filter(None, (pod.name for pod in group.pods)), 1),
                listed(group.nodes, 4 if group.reason else 2),
                _why(group.reason, group.detail, group.restarts(found.time)),
            ]
            for group in found.groups
        ]
        yield from ("", Table(["STATE", "COUNT", "PODS", "NODES", "WHY"], rows, "STATE"))


def _why(reason: str | None, detail: str | None, restarts: str) -> str:
    return "; ".join(filter(None, (": ".join(filter(None, (reason, detail))), restarts)))


def _counters(dataset: Dataset, names: Sequence[str], lines: Mapping[str, Mapping[str, object]]) -> Table:
    return Table(
        ["", *(dataset.fields[name].label.upper() for name in names)],
        [
            [title, *("?" if counts[name] is None else str(counts[name]) for name in names)]
            for title, counts in lines.items()
        ],
    )

"""The answer of `kubelapse status`."""

from collections import Counter

from kubelapse.answers.incidents import incident_table
from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import StatusQuestion
from kubelapse.answers.request import Asking, digest_of
from kubelapse.base.errors import UsageError
from kubelapse.base.words import counted, listed
from kubelapse.history.story.wording import last_change, running_images
from kubelapse.history.workloads.health import State
from kubelapse.history.workloads.status import StatusReport
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.workload import Workload


def status(asking: Asking, question: StatusQuestion) -> Printout:
    querier, moment, is_now = asking.querier, asking.past_moment(question.at), question.at is None
    if question.name is not None:
        report = querier.status_of_name(
            question.name.strip(), question.kind.strip(), asking.only, moment, is_now
        )
    elif question.kind:
        raise UsageError("--kind says which workload is meant. Give NAMESPACE/NAME too.")
    else:
        report = querier.status_report(asking.only, moment, with_problems=is_now)
    notes = [*map(str, report.problems), str(report.observed)]
    printout = Printout(
        failure=_failure(asking, report) if question.check else "",
        digest=digest_of(
            [(one.row.time, one.health, one.is_muted, one.images) for one in report.workloads],
            report.incidents,
            notes,
        ),
    )
    if question.output == "json":
        printout.json = report.to_json()
        return printout
    if report.workloads:
        printout.blocks.append(_table(asking, report, is_named=question.name is not None))
    else:
        printout.notes.append(f"No workload that matches was on record at {asking.written(moment)}.")
    if report.incidents:
        printout.blocks += ("", incident_table(asking, report.incidents, moment))
    printout.notes += notes
    return printout


def _failure(asking: Asking, report: StatusReport) -> str:
    unmuted = sum(not incident.values.muted for incident in report.incidents)
    unobserved = sum(status.health.state is State.UNOBSERVED for status in report.workloads)
    faults = [counted(unmuted, "open incident")] if unmuted else []
    if unobserved or not report.is_observed:
        faults.append(f"{counted(unobserved, 'workload') if unobserved else 'a cluster'} not observed")
    elif blind := report.observed.without_namespace_labels:
        faults.append(f"the namespaces' labels in {listed(blind)} not observed")
    elif not report.workloads and asking.only.picks_workloads:
        faults.append("no workload matches")
    return ", ".join(faults)


def _table(asking: Asking, report: StatusReport, is_named: bool) -> Table:
    def without_group(one: Workload) -> tuple[str, ...]:
        return one.cluster, one.namespace, one.kind, one.name

    uses = Counter(without_group(status.row.workload) for status in report.workloads)
    rows = [
        [
            workload.cluster,
            workload.namespace,
            workload.name,
            workload.full_kind if uses[without_group(workload)] > 1 else workload.kind,
            health.state.value,
            last_change(row, report.time),
            _images(row.values, images) if is_named else "",
            health.detail + " (muted)" * is_muted,
        ]
        for row, health, _, _, is_muted, images in report.workloads
        for workload in [row.workload]
    ]
    for cluster, is_known in (report.elsewhere or {}).items():
        state, detail = (
            ("absent", "it is not there") if is_known else ("unobserved", "it may or may not be there")
        )
        rows.append([cluster, "", "", "", state, "", "", detail])
    table = Table(
        ["CLUSTER", "NAMESPACE", "NAME", "KIND", "STATE", "CHANGED", "IMAGES", "DETAIL"], rows, "STATE"
    )
    return table if is_named else table.without("IMAGES").without("CLUSTER", not asking.has_many_clusters)


def _images(values: WorkloadValues | None, running: Counter[str] | None) -> str:
    if values is None or running is None:
        return "unknown"
    if not running:
        return "no pods"
    is_uniform = running.keys() == {values.images}
    return running_images(values.images, running) + f" on {counted(running.total(), 'pod')}" * is_uniform

"""Annotated workloads and Namespaces on a stage."""

from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.workloads.status import status_report
from kubelapse.kube.objects.team_annotations import TeamAnnotations, annotated
from kubelapse.model.rows import EVERYTHING
from tests.deploying.teams import NAMESPACES, ask, namespace


def given(record, **annotations):
    return annotated(record, TeamAnnotations(**annotations))


def watch_namespace(stage, name="ns", **annotations):
    return stage.watch(given(namespace(name), **annotations), scope=NAMESPACES)


def reader_of(stage):
    stage.clock.now += 100
    return ask(stage.apply())


def details(stage):
    found = status_report(reader_of(stage), EVERYTHING, stage.clock(), False).workloads
    return {status.row.workload.name: status.health.detail.partition(" — ")[2] for status in found}


def open_for(stage):
    found = open_incidents(reader_of(stage), EVERYTHING, stage.clock())
    return sorted(
        workload.name for one in found if not one.values.is_over for workload in one.values.affected
    )

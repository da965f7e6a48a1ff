"""Says which release a change belongs to. A tool's marks stay when others write, so they are not enough."""

import zlib
from typing import TypeVar

from msgspec.structs import replace

from kubelapse.base.json_text import to_json
from kubelapse.base.times import MINUTE
from kubelapse.collectors import gitops
from kubelapse.derive.notes import Notes
from kubelapse.kube.objects.release_marks import Marks
from kubelapse.model.datasets.config_change import ConfigChange
from kubelapse.model.datasets.rollout import RolloutValues
from kubelapse.model.datasets.scale import UNKNOWN_WRITER
from kubelapse.model.datasets.source import Source, source_from_json
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record

Sourced = TypeVar("Sourced", RolloutValues, ConfigChange)

# People annotate just before they change the template, or just after.
_ANNOTATED_BEFORE = MINUTE


def marks_on(workload: Record | None) -> Marks | None:
    marks: Marks | None = getattr(workload and workload.facts, "marks", None)
    return marks


def with_release(change: Sourced, before: Marks | None, after: Marks | None, state: ClusterView) -> Sourced:
    """`before` is None if the object had no marks, or this run has not seen it until now."""
    if not (after and after.tool):
        return change
    if change.changedBy in (None, UNKNOWN_WRITER):
        is_its_work = bool(after.written) and not (before and before.written == after.written)
    else:
        is_its_work = not after.managers.isdisjoint((change.changedBy or "").split(", "))
    if not (is_its_work or (before and before.version != after.version)):
        return change
    return with_revision(credited(change, after), after, state)


def credited(change: Sourced, marks: Marks) -> Sourced:
    change = _with(change, tool=marks.tool, name=marks.name, version=marks.version)
    return change._replace(release=f"{marks.tool} {marks.namespace}/{marks.name}")


def with_revision(change: Sourced, marks: Marks | None, state: ClusterView) -> Sourced:
    """With the one that its Argo CD or Flux object is now deploying."""
    if not (marks and change.release):
        return change
    revisions = {
        sync.values
        for resource in gitops.RESOURCES
        if resource.kind == marks.kind
        for sync in state.records(resource).values()
        if sync.name == marks.name and marks.namespace in ("", sync.namespace)
    }
    return _with(change, revision=revisions.pop()) if len(revisions) == 1 else change


def with_cause(rollout: RolloutValues, cause: str) -> RolloutValues:
    return _with(rollout, cause=cause) if cause else rollout


def _with(change: Sourced, **parts: str) -> Sourced:
    source = replace(source_from_json(change.source), **parts)
    return change._replace(source=to_json(source) if source != Source() else None)


class ChangeCauses:
    """The annotation stays on a workload through later rollouts. It belongs to the one that it came with."""

    def __init__(self, notes: Notes) -> None:
        self._seen = notes.change_causes

    def note(self, uid: str, marks: Marks | None, came: int) -> None:
        """`came` is zero if a cause that has not been seen before may be old."""
        if not (marks and marks.cause):
            self._seen.pop(uid, None)
        elif (checksum := zlib.crc32(marks.cause.encode())) != self._seen.get(uid, (None,))[0]:
            self._seen[uid] = checksum, came

    def take(self, uid: str, marks: Marks | None, now: int) -> str:
        """The cause, if it is new."""
        checksum, came = self._seen.get(uid, (0, 0))
        if not (marks and came and now - came <= _ANNOTATED_BEFORE):
            return ""
        self._seen[uid] = checksum, 0
        return marks.cause

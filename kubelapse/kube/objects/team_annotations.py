"""The annotations by which a team sets its own hold, ignores, target and runbook."""

from msgspec import Struct, field

from kubelapse.kube.objects.api_types import Metadata
from kubelapse.model.records import F, Record, V

LONGEST_ANNOTATION = 500


class TeamAnnotations(Struct):
    hold: str = field(default="", name="kubelapse/hold")
    ignore: str = field(default="", name="kubelapse/ignore")
    target: str = field(default="", name="kubelapse/target")
    runbook: str = field(default="", name="kubelapse/runbook")


class AnnotatedMetadata(Metadata):
    annotations: TeamAnnotations | None = None


class AnnotatedRecord(Record[V, F], frozen=True, gc=False):
    """Only an object that has any of them gets such a record, so the others cost no more memory."""

    # Each one's name without the prefix, and its value. One that is too long is cut just past the limit.
    annotations: tuple[tuple[str, str], ...] = ()


def annotated(record: Record[V, F], found: TeamAnnotations | None) -> Record[V, F]:
    if not (found and (found.hold or found.ignore or found.target or found.runbook)):
        return record
    texts = ((name, getattr(found, name).strip()) for name in TeamAnnotations.__struct_fields__)
    given = tuple((name, text[: LONGEST_ANNOTATION + 1]) for name, text in texts if text)
    return AnnotatedRecord(record.uid, record.namespace, record.name, record.values, record.facts, "", given)

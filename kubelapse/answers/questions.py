"""What each reading command can be asked. The API's query parameters have the same names."""

from typing import Annotated as A
from typing import Literal

from msgspec import Meta, Struct, field

TIME_FORMS = "90m, 7d, 14:00, 2026-03-01, '2026-03-01 14:00' or RFC 3339."

Time = A[str | None, Meta(description=f"A time: {TIME_FORMS}")]
Labels = A[str, Meta(description="A label selector, as in kubectl.")]
Kind = A[str, Meta(description="KIND or KIND.GROUP, if several kinds have the name.")]
Name = A[str, Meta(description="A workload, as NAMESPACE/NAME.")]
Duration = A[str, Meta(description="A duration, such as 5m.")]
Check = A[bool, Meta(description="Say in a note whether `--check` would fail.")]


class Question(Struct, kw_only=True, forbid_unknown_fields=True):
    clusters: list[str] = field(default_factory=list, name="cluster")
    namespaces: A[list[str], Meta(description="Names or shell patterns.")] = field(
        default_factory=list, name="namespace"
    )
    timezone: A[str | None, Meta(description="Of times that have no offset. Default: UTC.")] = None


class _Filtered(Question):
    namespace_selector: Labels = ""
    selector: Labels = ""


class StatusQuestion(_Filtered):
    name: Name | None = None
    kind: Kind = ""
    at: Time = None
    check: Check = False
    output: Literal["json", "table"] = "json"


class NodesQuestion(Question):
    selector: Labels = ""
    namespace_selector: Labels = ""
    at: Time = None
    check: Check = False
    output: Literal["json", "table"] = "json"


class WhyQuestion(Question):
    name: Name = ""
    kind: Kind = ""
    at: Time = None
    output: Literal["json", "table"] = "json"


class IncidentsQuestion(_Filtered):
    since: Time = None
    until: Time = None
    output: Literal["json", "table"] = "json"


class TimelineQuestion(_Filtered):
    name: Name | None = None
    kind: Kind = ""
    node: str | None = None
    incident: str | None = None
    since: Time = None
    until: Time = None
    output: Literal["json", "table", "markdown"] = "json"


class AuditQuestion(Question):
    name: Name = ""
    nodes: Labels = ""
    grace: Duration = "0s"
    since: A[str, Meta(description=f"A time: {TIME_FORMS}")] = "30d"
    until: Time = None
    output: Literal["json", "table", "csv"] = "json"


class TargetsQuestion(_Filtered):
    at: Time = None
    output: Literal["json", "table"] = "json"


class ReportQuestion(_Filtered):
    since: A[str, Meta(description=f"A time: {TIME_FORMS}")] = "7d"
    until: Time = None


class ExportQuestion(_Filtered):
    dataset: str = ""
    since: Time = None
    until: Time = None
    step: A[str | None, Meta(description="A duration, or day, week or month.")] = None
    at: Time = None
    changed: A[str, Meta(description="Only the rows in which this column took a new value.")] = ""
    where: A[list[str], Meta(description="COLUMN=VALUE or COLUMN!=VALUE.")] = []
    search: str = ""
    workload: Name = ""
    kind: Kind = ""
    node: str | None = None
    incident: str = ""
    grace: Duration = ""
    excel: A[bool, Meta(description="Semicolons, decimal commas and a byte order mark.")] = False

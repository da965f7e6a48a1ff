"""The registry of questions. A command's options, the API's parameters and their help all come from here.

The module of a question's `command` in this package has its `answer`.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated as A
from typing import ClassVar, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.words import storable
from kubelapse.model.datasets.catalog import DATASETS

TIME_FORMS = "90m, 7d, 14:00, 2026-03-01, '2026-03-01 14:00' or RFC 3339."


def _about(help: str, metavar: str = "", short: str = "", is_argument: bool = False) -> Meta:
    return Meta(description=help, extra={"metavar": metavar, "short": short, "is_argument": is_argument})


def _name(help: str, metavar: str = "NAMESPACE/NAME") -> Meta:
    return _about(help, metavar, is_argument=True)


def _output(help: str = "The form of the answer.") -> Meta:
    return _about(help, short="-o")


At = A[str | None, _about(f"Default: now. {TIME_FORMS}", "TIME")]
Since = A[str | None, _about(f"Included. {TIME_FORMS}", "TIME")]
Until = A[str | None, _about("Excluded. Default: now.", "TIME")]
KindName = A[str, _about("KIND or KIND.GROUP, if several kinds have the name.", "KIND")]
Grace = A[str, _about("In an audit, how long a new node may be without the pod.", "DURATION")]
Partial = A[bool, _about("Give an empty JSON list even if some of the time was not observed.")]
Output = A[Literal["json", "table"], _output()]


class Question(Struct, kw_only=True, forbid_unknown_fields=True):
    command: ClassVar[str]
    # The field that goes in the API's path.
    in_path: ClassVar[str] = ""

    clusters: A[list[str], _about("Repeatable. Default: all.", "NAME")] = field(
        default_factory=list, name="cluster"
    )
    namespaces: A[
        list[str], _about("Or a pattern, such as 'team-*'. Repeatable. Default: all.", "NAME", "-n")
    ] = field(default_factory=list, name="namespace")
    timezone: A[str | None, _about("Of the times, such as Europe/Berlin.", "ZONE")] = None


class _Filtered(Question):
    namespace_selector: A[str, _about("Only namespaces with these labels.", "LABELS")] = ""
    selector: A[str, _about("A label selector, as in kubectl.", "LABELS", "-l")] = ""


class StatusQuestion(_Filtered):
    """Show every workload's state, worst first, and the open incidents."""

    command = "status"

    name: A[str | None, _name("One row for each cluster, with the images that run.", "[NAMESPACE/NAME]")] = (
        None
    )
    kind: KindName = ""
    at: At = None
    check: A[bool, _about("Exit 3 on an open incident or stale data. The API says so in a note.")] = False
    output: Output = "json"


class WhyQuestion(Question, kw_only=True):
    """Show the nodes or pods behind a workload's counters, and the reason for each."""

    command = "why"
    in_path = "name"

    name: A[str, _name("The workload.")]
    kind: KindName = ""
    at: At = None
    output: Output = "json"


class NodesQuestion(_Filtered):
    """Show each node: ready, cordoned, its kubelet's version, and the DaemonSets that it lacks."""

    command = "nodes"

    selector: A[str, _about("Only the nodes that match.", "LABELS", "-l")] = ""
    at: At = None
    check: A[bool, _about("Exit 3 unless every node is ready, uncordoned and has its agents.")] = False
    output: Output = "json"
    partial: Partial = False


class IncidentsQuestion(_Filtered):
    """Show the open incidents, or all those of a range."""

    command = "incidents"

    since: Since = None
    until: Until = None
    output: Output = "json"
    partial: Partial = False


class TimelineQuestion(_Filtered):
    """Tell what happened to a workload, a node or an incident, in order."""

    command = "timeline"

    name: A[str | None, _name("Default: everything.", "[NAMESPACE/NAME]")] = None
    kind: KindName = ""
    node: A[str | None, _about("One node and the pods on it.", "NAME")] = None
    incident: A[str | None, _about("From shortly before it began.", "ID")] = None
    since: A[str | None, _about(f"Default: 24h. {TIME_FORMS}", "TIME")] = None
    until: Until = None
    output: A[
        Literal["json", "table", "markdown"],
        _output("For an incident, markdown is the draft of a postmortem."),
    ] = "json"
    partial: Partial = False


class AuditQuestion(Question, kw_only=True):
    """Show whether a DaemonSet's pod was ready on every node, throughout a range."""

    command = "audit"
    in_path = "name"

    name: A[str, _name("The DaemonSet.", "NAMESPACE/DAEMONSET")]
    nodes: A[str, _about("Only the nodes that match. Default: all.", "LABELS")] = ""
    grace: Grace = "0s"
    since: A[str, _about(TIME_FORMS, "TIME")] = "30d"
    until: Until = None
    output: A[Literal["json", "table", "csv"], _output("The CSV has the gaps.")] = "json"


class TargetsQuestion(_Filtered):
    """Show how each workload stands against the targets in the settings."""

    command = "targets"

    at: At = None
    output: Output = "json"
    partial: Partial = False


class ReadinessQuestion(Question):
    """Say whether each workload of a release has rolled out and works. `kubelapse wait` asks this."""

    command = "readiness"
    output: ClassVar[str] = "json"

    names: A[list[str], _about("A workload, as NAMESPACE/NAME. Repeatable.")] = field(
        default_factory=list, name="name"
    )
    selector: A[str, _about("Also the workloads with these labels. With neither, all of them.")] = ""
    kind: KindName = ""
    images: A[list[str], _about("An image that the release brings. Repeatable.")] = field(
        default_factory=list, name="image"
    )
    soak: A[bool, _about("Fail a workload whose pods may not be listed.")] = False
    steady_since: A[str | None, _about("Ready only if it has worked, with no restart, since this time.")] = (
        None
    )
    fail_fast: A[bool, _about("Fail a workload whose new pods are in a crash loop.")] = False
    began: A[str | None, _about("When the wait began. Pods and restarts after this time are new.")] = None


class ReportQuestion(_Filtered):
    """Write one HTML page about a period, beside the period before."""

    command = "report"

    since: A[str, _about(TIME_FORMS, "TIME")] = "7d"
    until: Until = None
    search: A[str, _about("Only names that have all of these.", "WORDS")] = ""


class ExportQuestion(_Filtered):
    """Write a dataset as CSV."""

    command = "export"
    in_path = "dataset"

    dataset: A[str, _name(f"One of: {', '.join(DATASETS)}.", "DATASET")] = ""
    since: Since = None
    until: Until = None
    step: A[str | None, _about("Or day, week or month. Default: every change.", "DURATION")] = None
    at: A[str | None, _about("Only the rows in force then, or 'now'.", "TIME")] = None
    changed: A[str, _about("Only the rows where it took a new value.", "COLUMN")] = ""
    where: A[list[str], _about("Or COLUMN!=VALUE. Repeatable.", "COLUMN=VALUE")] = []
    search: A[str, _about("Only names that have all of these.", "WORDS")] = ""
    workload: A[str, _about("Only this workload.", "NAMESPACE/NAME")] = ""
    kind: KindName = ""
    node: A[str | None, _about("Only this node.", "NAME")] = None
    incident: A[str, _about("The timeline of this incident.", "ID")] = ""
    grace: Grace = ""
    labels: A[
        list[str],
        _about("In summary, a column for this label of the workload or its namespace. Repeatable.", "KEY"),
    ] = field(default_factory=list, name="label")
    excel: A[bool, _about("Semicolons, decimal commas and a byte order mark.")] = False


QUESTIONS: tuple[type[Question], ...] = (
    StatusQuestion,
    WhyQuestion,
    NodesQuestion,
    IncidentsQuestion,
    TimelineQuestion,
    AuditQuestion,
    TargetsQuestion,
    ReadinessQuestion,
    ReportQuestion,
    ExportQuestion,
)

Q = TypeVar("Q", bound=Question)


def parse_question(kind: type[Q], given: Iterable[tuple[str, object]]) -> Q:
    """From a command's options, a URL's parameters or Python's arguments. A value may be a list."""
    fields = {found.encode_name: found for found in msgspec.structs.fields(kind)}
    values: dict[str, list[object]] = defaultdict(list)
    for key, value in given:
        # The option is --namespace-selector.
        if (name := key.replace("-", "_")) not in fields:
            raise UsageError(f"{key!r} is not a parameter of {kind.command}. {suggest(name, fields)}")
        for item in value if isinstance(value, list | tuple) else [] if value is None else [value]:
            values[name].append(storable(item) if isinstance(item, str) else item)
    parsed: dict[str, object] = {}
    for name, items in values.items():
        if fields[name].default_factory is list:
            parsed[name] = items
        elif len(set(items)) > 1:
            raise UsageError(f"Give {name!r} only once.")
        else:
            parsed[name] = items[0].strip() if isinstance(items[0], str) else items[0]
    try:
        return msgspec.convert(parsed, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}.".replace("`$.", "`")) from None

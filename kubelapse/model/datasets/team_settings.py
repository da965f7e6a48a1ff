"""What a team sets with annotations, and how a workload inherits that from its Namespace."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.base.times import parse_duration
from kubelapse.base.words import joined, listed
from kubelapse.model.datasets.fields import About, Dataset
from kubelapse.model.workload import Workload

ALL_TYPES, NO_TYPES = "all", "none"


class TeamSettings(NamedTuple):
    hold: A[str | None, About("Hold", "From `kubelapse/hold`, such as 3m.")] = None
    ignore: A[
        str | None, About("Ignore", "From `kubelapse/ignore`: all, none, or types with commas between.")
    ] = None
    target: A[str | None, About("Target", "From `kubelapse/target`, in percent.")] = None
    runbook: A[str | None, About("Runbook", "From `kubelapse/runbook`.")] = None
    problem: A[str | None, About("Problem", "Which annotations have a bad value, and so no effect.")] = None
    required: A[bool, About("Required", "Whether `require` overrides an `ignore` that it has.")] = False
    labels: A[str, About("Labels", "JSON object of the workload's or Namespace's labels.")] = "{}"

    def over(self, inherited: "TeamSettings") -> "TeamSettings":
        """A workload's own settings, with its Namespace's for each that it lacks."""
        return self._replace(
            hold=self.hold or inherited.hold,
            ignore=self.ignore or inherited.ignore,
            target=self.target or inherited.target,
            runbook=self.runbook or inherited.runbook,
            problem=joined("; ", self.problem, inherited.problem) or None,
        )

    @property
    def hold_length(self) -> int:
        """Zero if it has none."""
        return parse_duration(self.hold) if self.hold else 0

    @property
    def ignored_types(self) -> list[str]:
        return self.ignore.split(",") if self.ignore and self.ignore != NO_TYPES else []

    @property
    def ignoring(self) -> str:
        """What it never raises, in words. Empty if there is nothing."""
        if self.required:
            return ""
        return "all incidents" if self.ignore == ALL_TYPES else listed(self.ignored_types)

    @property
    def remarks(self) -> str:
        """What must be said beside the workload's health."""
        return joined(
            "; ",
            self.ignoring and f"ignored: {self.ignoring}",
            "kubelapse/ignore has no effect, since it is required" if self.required else "",
            self.problem,
        )


NO_SETTINGS = TeamSettings()

ANNOTATIONS = Dataset(
    "annotations",
    "What the `kubelapse/` annotations of a workload or Namespace set. Only an object that has any has rows, "
    "and `deleted` marks their end. A workload takes from its Namespace each value that it lacks.",
    TeamSettings,
    identity=("cluster", "namespace", "apiGroup", "kind", "name"),
    # In a gap they stay as they were last seen.
    is_over=lambda _: False,
)


def namespace_of(workload: Workload) -> Workload:
    """What the Namespace's rows are about. They lie in that namespace, so its team may see them."""
    return Workload(workload.cluster, workload.namespace, "", "Namespace", workload.namespace)

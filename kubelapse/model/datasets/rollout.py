"""What is recorded of a rollout."""

from enum import StrEnum
from typing import Annotated as A
from typing import NamedTuple

from msgspec import Struct

from kubelapse.base.json_text import from_json
from kubelapse.model.datasets.fields import About, Dataset
from kubelapse.model.datasets.source import RELEASE, SOURCE


class Outcome(StrEnum):
    PROGRESSING = "progressing"
    WAITING = "waiting"
    STALLED = "stalled"
    COMPLETE = "complete"
    SUPERSEDED = "superseded"
    ROLLED_BACK = "rolledBack"
    DELETED = "deleted"
    UNKNOWN = "unknown"


class TemplateChange(Struct, frozen=True):
    """One member of `changes`."""

    path: str
    before: str | None = None
    after: str | None = None


class RolloutValues(NamedTuple):
    started: A[
        int | None, About("Started", "When the template changed. Empty if not observed.", is_time=True)
    ]
    ended: A[int | None, About("Ended", "Empty while it goes on, or if not observed.", is_time=True)]
    imagesBefore: A[str | None, About("Images before", "JSON array.")]
    imagesAfter: A[str | None, About("Images after", "JSON array.")]
    outcome: A[
        str,
        About(
            "Outcome",
            "Meanwhile progressing, waiting (paused or OnDelete) or stalled (past its progress deadline, "
            "or held up by nodes that are not ready); "
            "in the end complete, superseded, rolledBack or deleted; unknown if it was reconstructed.",
        ),
    ]
    templateBefore: A[str | None, About("Template before", "The id of the template that it replaces.")]
    labels: A[str, About("Labels", "JSON object of the workload's labels.")]
    isRollback: A[
        bool | None, About("Rollback", "Whether it undoes an unfinished rollout.", is_internal=True)
    ] = None
    changes: A[
        str | None,
        About(
            "Changes",
            "JSON array of each changed field's path, before and after. Both are null for a field that could "
            "hold a secret. Empty if the earlier template was not seen.",
        ),
    ] = None
    changedBy: A[str | None, About("Changed by", "The field managers of those fields, or `unknown`.")] = None
    source: A[str | None, SOURCE] = None
    reconstructed: A[
        bool | None,
        About(
            "Reconstructed",
            "True if it began before its workload was first seen, and is known from the templates that the "
            "cluster kept. The row's time is that of the first sight.",
        ),
    ] = None
    release: A[str | None, RELEASE] = None

    @property
    def field_changes(self) -> tuple[TemplateChange, ...]:
        return from_json(self.changes or "[]", tuple[TemplateChange, ...])

    @property
    def is_over(self) -> bool:
        return self.outcome not in (Outcome.PROGRESSING, Outcome.WAITING, Outcome.STALLED)


ROLLOUTS = Dataset(
    "rollouts",
    "Each change of a DaemonSet's, Deployment's or StatefulSet's template, until its pods have followed.",
    RolloutValues,
    identity=("cluster", "namespace", "kind", "name", "uid"),
    is_over=lambda values: values.is_over,
)

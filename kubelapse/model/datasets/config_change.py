"""What is recorded of a change of a ConfigMap. No value is, and no digest of one."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset
from kubelapse.model.datasets.source import RELEASE, SOURCE


class ConfigChange(NamedTuple):
    configMap: A[str, About("ConfigMap", "Its name.")]
    change: A[str, About("Change", "created, changed or deleted.")]
    keys: A[
        str | None,
        About(
            "Keys", "JSON array of up to 50 that were changed, added or removed. Empty if it has over 256."
        ),
    ]
    changedBy: A[str, About("Changed by", "The field managers of those keys, or `unknown`.")]
    source: A[str | None, SOURCE]
    release: A[str | None, RELEASE]
    seenLate: A[bool, About("Seen late", "Whether it happened before the row's time, while not observed.")]
    labels: A[str, About("Labels", "JSON object of the workload's labels.")]


CONFIG_CHANGES = Dataset(
    "configmaps",
    "Each change of a ConfigMap's contents, once for each workload that uses it. `name` is the workload's.",
    ConfigChange,
    identity=("cluster", "namespace", "apiGroup", "kind", "name"),
    is_over=lambda _: True,
)

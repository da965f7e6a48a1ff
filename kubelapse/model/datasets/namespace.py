"""What is recorded of a namespace."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset


class NamespaceValues(NamedTuple):
    labels: A[str, About("Labels", "JSON object of the namespace's labels.")]
    created: A[
        int | None,
        About("Created", "By the cluster's clock.", is_time=True, is_internal=True, is_drifting=True),
    ] = None


NAMESPACES = Dataset(
    "namespaces",
    "Each namespace's labels, which a namespace selector chooses by.",
    NamespaceValues,
    identity=("cluster", "name", "uid"),
)

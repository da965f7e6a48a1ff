"""What a workload's pods show that its controller's counters do not."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset


class FindingValues(NamedTuple):
    wanted: A[
        int,
        About("Wanted", "The replicas asked for, or the nodes that should run the pod, dead ones included."),
    ]
    working: A[
        int | None,
        About(
            "Working",
            "Pods that are available, on nodes whose kubelets have not gone silent. "
            "Empty if a custom resource's pods were failing, and can no longer be seen.",
        ),
    ]
    ready: A[int | None, About("Ready", "Pods that are Ready.")]
    failing: A[
        int | None, About("Failing", "Pods that crash, cannot pull an image, are misconfigured or refused.")
    ]
    restarts: A[int | None, About("Restarts", "Of the pods that have restarted lately, the highest count.")]
    lastExit: A[str | None, About("Last exit", "How that pod's container last ended.")]
    lastExitAt: A[int | None, About("Last exit at", "When, by its node's clock.", is_time=True)]
    labels: A[str, About("Labels", "JSON object of the workload's labels.")]


FINDINGS = Dataset(
    "findings",
    "What a workload's pods show that its reported counters do not: another count, a failing spare pod, or "
    "recent restarts. A workload has rows only while there is such a thing, and `deleted` marks the end.",
    FindingValues,
    identity=("cluster", "namespace", "apiGroup", "kind", "name", "uid"),
    # It only amends its workload's rows, and their gaps are its own.
    is_over=lambda _: False,
)

"""What is recorded of a scalable workload's pod."""

from enum import StrEnum
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.base.words import joined, shortened
from kubelapse.model.datasets.fields import About, Dataset


class PodState(StrEnum):
    """From worst to best, and then what no longer counts."""

    MISSING = "missing"
    PENDING = "pending"
    UNREADY = "unready"
    TERMINATING = "terminating"
    READY = "ready"
    FINISHED = "finished"


class PodValues(NamedTuple):
    node: A[str | None, About("Node", "Empty until the pod is bound.")]
    state: A[
        str,
        About(
            "State",
            "ready, unready (bound), pending (not bound), terminating or finished. A `missing` row has no "
            "pod, and says why the workload's absent replicas are not being created.",
        ),
    ]
    updated: A[
        bool | None, About("Updated", "Whether it has the current template of its Deployment or StatefulSet.")
    ]
    reason: A[str | None, About("Reason", "One word, as in placements.")]
    detail: A[
        str | None, About("Detail", "The container, limit, image, volume, probe or scheduler's verdict.")
    ]
    images: A[
        str | None,
        About("Images", "JSON array: its containers' images, then its init containers'.", in_json=list[str]),
    ]
    labels: A[str, About("Labels", "JSON object of the workload's labels.", is_internal=True)]
    # How the controller counts it. A StatefulSet's pod counts as ready even while it terminates.
    exists: A[bool, About("Exists", "Counts toward statusReplicas.", is_internal=True)] = False
    ready: A[bool, About("Ready", "Counts toward readyReplicas.", is_internal=True)] = False
    available: A[bool, About("Available", "Counts toward availableReplicas.", is_internal=True)] = False
    alsoOf: A[
        str,
        About("Also of", "JSON array of the uids of other workloads that stand for it.", is_internal=True),
    ] = "[]"
    restarts: A[int | None, About("Restarts", "Of all the pod's containers together.")] = None
    lastExit: A[str | None, About("Last exit", "How the container that restarted last had ended.")] = None
    lastExitAt: A[int | None, About("Last exit at", "When, by its node's clock.", is_time=True)] = None
    unreadySince: A[
        int | None,
        About(
            "Unready since", "By its own condition, if it was not ready when it was first seen.", is_time=True
        ),
    ] = None

    @property
    def shown_state(self) -> str:
        return self.state

    @property
    def reason_in_words(self) -> str:
        return joined(": ", self.reason, self.detail and shortened(self.detail))


PODS = Dataset(
    "pods",
    "Each pod of a scalable workload, and the reason for its state. A DaemonSet's pods are in `placements`.",
    PodValues,
    identity=("cluster", "namespace", "name", "uid", "apiGroup", "kind", "workload"),
)


def pod_key(uid: str, name: str) -> str:
    """The uid of a pod's or a run's rows. Their name is the workload's."""
    return f"{uid}/{name}"


def pod_name(key: str) -> str:
    return key.partition("/")[2]

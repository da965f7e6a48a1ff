"""What is recorded of a node."""

from typing import Annotated as A
from typing import NamedTuple, TypedDict

from kubelapse.base.json_text import from_json
from kubelapse.model.datasets.fields import About, Dataset


class WaitingCertificate(TypedDict):
    """One member of `certificateRequests`."""

    signer: str
    state: str


class NodeValues(NamedTuple):
    ready: A[bool, About("Ready", "Whether its Ready condition is True.")]
    terminating: A[bool, About("Terminating", "Whether it is deleted, but held by a finalizer.")]
    taints: A[str, About("Taints", "JSON array of key=value:Effect.")]
    readyReason: A[str | None, About("Why not ready", "The Ready condition's reason, unless it is True.")]
    terminatingSince: A[int | None, About("Terminating since", "Its deletionTimestamp.", is_time=True)]
    certificateRequests: A[
        str | None,
        About(
            "Certificate requests",
            "JSON array: the signer and state of its kubelet's pending and denied ones.",
        ),
    ]
    labels: A[str, About("Labels", "JSON object of the node's labels.")]
    cordoned: A[bool | None, About("Cordoned", "Whether it is marked as unschedulable.")] = None
    kubeletVersion: A[str | None, About("Kubelet", "The version that its kubelet reports.")] = None
    pressure: A[str | None, About("Pressure", "Its pressure conditions that are True, if any are.")] = None

    @property
    def waiting_certificates(self) -> list[WaitingCertificate]:
        return from_json(self.certificateRequests or "[]", list[WaitingCertificate])


NODES = Dataset(
    "nodes", "Each node, from joining to leaving.", NodeValues, identity=("cluster", "name", "uid")
)

"""What placements are worked out from. It is held in memory and never stored."""

from typing import NamedTuple

from msgspec import Struct

from kubelapse.model.labels import Selector
from kubelapse.model.observations import UNSTORED, Resource

PODS = Resource(UNSTORED, "", "Pod", "pods")
REVISIONS = Resource(UNSTORED, "apps", "ControllerRevision", "controllerrevisions")
REFUSALS = Resource(UNSTORED, "", "Event", "events")
CERTIFICATE_REQUESTS = Resource(
    UNSTORED, "certificates.k8s.io", "CertificateSigningRequest", "certificatesigningrequests"
)


class Why(NamedTuple):
    reason: str
    detail: str | None = None


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(NamedTuple):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Term(NamedTuple):
    """One alternative of a required node affinity."""

    labels: Selector = ()
    fields: Selector = ()


class Rules(NamedTuple):
    """Where a DaemonSet's pod should run. `affinity` is None if it requires none."""

    node_name: str = ""
    node_selector: Selector = ()
    affinity: tuple[Term, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False


class DaemonSetFacts(NamedTuple):
    rules: Rules = Rules()
    min_ready: int = 0
    template_generation: str = ""
    is_deleting: bool = False


class NodeFacts(NamedTuple):
    labels: dict[str, str]
    taints: tuple[Taint, ...]


class Pod(Struct, frozen=True, gc=False):
    """Times are the cluster's. `deadline` is when a deleted pod's grace runs out.

    Smaller than a named tuple, which counts with 100,000 of them.
    """

    owner: str
    node: str
    is_bound: bool
    created: int
    is_ready: bool
    ready_since: int | None
    revision: str
    template_generation: str
    deadline: int | None
    trouble: Why | None


class Revision(NamedTuple):
    owner: str
    number: int
    hash: str


class Refusal(NamedTuple):
    owner: str
    time: int
    why: Why


class CertificateRequest(NamedTuple):
    node: str
    signer: str
    state: str

"""Kubelets' certificate signing requests that are pending or denied."""

from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Condition, Metadata
from kubelapse.model.records import Record, Resource

_NODE_USER = "system:node:"


class CertificateRequest(NamedTuple):
    node: str
    signer: str
    # pending or denied.
    state: str


CERTIFICATE_REQUESTS: Resource[CertificateRequest] = Resource(
    "certificate requests", "certificates.k8s.io", "CertificateSigningRequest", "certificatesigningrequests"
)


class _Spec(Struct):
    signerName: str = ""
    username: str = ""
    request: bytes = b""


class _Status(Struct):
    conditions: list[Condition] | None = None


class _Request(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_request(raw: Raw) -> Record[CertificateRequest] | None:
    found = decode(raw, _Request)
    spec, verdicts = found.spec, {condition.type for condition in found.status.conditions or ()}
    if "Approved" in verdicts:
        return None
    user = spec.username if spec.username.startswith(_NODE_USER) else _requested_user(spec.request)
    if not user:
        return None
    state = "denied" if "Denied" in verdicts else "pending"
    return found.metadata.record(CertificateRequest(user.removeprefix(_NODE_USER), spec.signerName, state))


def _requested_user(pem: bytes) -> str | None:
    """The node's user in the request's subject. A kubelet that is still joining names itself only there."""
    # Slow to import, and most clusters have no such request.
    from cryptography import x509

    try:
        names = x509.load_pem_x509_csr(pem).subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    except (ValueError, TypeError, x509.InvalidVersion):
        return None
    return next((user for name in names if (user := str(name.value)).startswith(_NODE_USER)), None)


COLLECTOR = Collector(CERTIFICATE_REQUESTS, "v1", decode_request, namespaced=False)

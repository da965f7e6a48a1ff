"""Kubelets' certificate signing requests that are pending or denied."""

import base64
import binascii

from msgspec import Raw, Struct, field

from kubelapse.collectors.api import decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.shapes import Condition, Metadata
from kubelapse.model.facts import CertificateRequest
from kubelapse.model.observations import UNSTORED, Record

_NODE_USER = "system:node:"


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


class CertificateRequests(Collector):
    dataset = UNSTORED

    def read(self, raw: Raw) -> Record | None:
        found = decode(raw, _Request)
        spec, verdicts = found.spec, {one.type for one in found.status.conditions or ()}
        user = spec.username if spec.username.startswith(_NODE_USER) else _requested_user(spec.request)
        if not user or "Approved" in verdicts:
            return None
        state = "denied" if "Denied" in verdicts else "pending"
        return found.metadata.record(
            CertificateRequest(user.removeprefix(_NODE_USER), spec.signerName, state)
        )


def _requested_user(pem: bytes) -> str | None:
    """A bootstrap request names its node only in the subject, where a string follows its length."""
    try:
        der = base64.b64decode(b"".join(line for line in pem.splitlines() if not line.startswith(b"-")))
    except binascii.Error:
        return None
    start = der.find(_NODE_USER.encode())
    return der[start : start + der[start - 1]].decode(errors="replace") if start > 0 else None

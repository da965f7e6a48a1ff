"""Says why the API server refused a pod, from only those parts of its message that cannot hold a secret.

A policy, a webhook or a validation can quote any part of the pod, in any encoding. So nothing is searched
for and taken out. What is not known to be safe is left out.
"""

import re

from kubelapse.base.words import joined, shortened
from kubelapse.model.causes.causes import Refused

UNKNOWN = "the API server refused it"
# Longer messages are cut first, so that no pattern meets one of hundreds of kilobytes.
_LONGEST_READ = 4000
_NAME = r"[a-z0-9][a-z0-9./-]{0,252}"
_AMOUNTS = r"[\w./-]+=[\d.]+[A-Za-z]{0,2}(?:,[\w./-]+=[\d.]+[A-Za-z]{0,2})*"
_QUANTITY = r"[\d.]+[A-Za-z]{0,2}"
_PREAMBLE = re.compile(
    r"(\(combined from similar events\): )?"
    rf"(Error creating( job)?: |create \w+ \S+ (for Pod \S+ )?in StatefulSet \S+ failed error: "
    rf'|Failed to create new replica set "{_NAME}": )?'
    r"((failed to )?create PVC \S+: )?"
    r'(Internal error occurred: |[\w.]+ "[^"]*" is (forbidden: |invalid: )?)?',
    re.IGNORECASE,
)
# Each matches at the start, where the server's own words are.
_SAFE = {
    "QuotaExceeded": (
        rf"exceeded quota: {_NAME}(, requested: {_AMOUNTS}, used: {_AMOUNTS}, limited: {_AMOUNTS})?",
        rf"failed quota: {_NAME}(: must specify [\w./-]+( for: [a-z0-9,-]+)?(; [\w./-]+ for: [a-z0-9,-]+)*)?",
    ),
    "AdmissionDenied": (
        rf"ValidatingAdmissionPolicy '{_NAME}'( with binding '{_NAME}')? denied request",
        rf'admission webhook "{_NAME}" denied the request',
    ),
    "FailedCreate": (
        rf'failed calling webhook "{_NAME}"',
        rf'error looking up service account {_NAME}(: serviceaccount "{_NAME}" not found)?',
        rf"no PriorityClass with name {_NAME} was found",
        rf'pod rejected: RuntimeClass "{_NAME}" not found',
        rf"unable to create new content in namespace {_NAME} because it is being terminated",
        rf"\[?(maximum|minimum) [\w./-]+ usage per \w+ is {_QUANTITY}(, but \w+ is {_QUANTITY})?",
        rf"status unknown for quota: {_NAME}",
        r"unable to validate against any security context constraint",
        r"\[?(spec|metadata)(\.[A-Za-z]+|\[\d+\])*: "
        r"(Invalid value|Required value|Forbidden|Not found|Duplicate value|Unsupported value)",
    ),
}
_POD_SECURITY = re.compile(r'violates PodSecurity "(privileged|baseline|restricted):(latest|v[\d.]+)"')
# Pod Security's names for its checks. The brackets after each can quote an annotation.
_CHECKS = re.compile(
    r"[:,] (allowPrivilegeEscalation != false|(?:non-default|unrestricted) capabilities|host namespaces"
    r"|hostPath volumes|hostPort|hostProcess|privileged|procMount|restricted volume types"
    r"|runAsNonRoot != true|runAsUser=0|seLinuxOptions"
    r"|seccompProfile|forbidden sysctls|forbidden AppArmor profiles?)(?= \(|,|$)"
)


def refusal(message: str) -> Refused:
    """Given its own result's message, it gives that result again."""
    said = _PREAMBLE.sub("", message[:_LONGEST_READ], count=1)
    if level := _POD_SECURITY.match(said):
        checks = dict.fromkeys(_CHECKS.findall(said))
        return Refused("AdmissionDenied", joined(": ", level[0], ", ".join(checks)))
    for reason, patterns in _SAFE.items():
        if found := next(filter(None, (re.match(pattern, said) for pattern in patterns)), None):
            return Refused(reason, shortened(found[0].removeprefix("[")))
    return Refused("FailedCreate", UNKNOWN)


def refuser(refused: Refused) -> str:
    """The part of the message that names the policy or quota, and not what it refused."""
    return re.split(r", requested|denied (?:the )?request|\": ", refused.message)[0].strip()

"""Says why a kubelet could not start a pod, from only the phrases that cannot hold a secret.

A network plugin can quote the pod's annotations, and a bad `subPathExpr` its environment.
"""

import re

_NAME = r"[\w./-]{1,253}"
_OF_SANDBOXES = re.compile(
    rf'plugin type="{_NAME}"|no runtime for "{_NAME}" is configured|failed to get sandbox image'
    r"|failed to set ?up network|failed to assign an IP address|no (?:available )?IP addresses(?: available)?"
    r"|cni plugin not initialized|failed to find plugin|unable to connect to Cilium (?:agent|daemon)"
    r"|failed to reserve sandbox name|context deadline exceeded|connection refused|i/o timeout|Unauthorized"
    r"|no such file or directory|no space left on device|too many open files|cannot allocate memory"
    r"|permission denied|OOM-killed",
    re.IGNORECASE,
)
_OF_CONFIGURATIONS = re.compile(
    rf'(configmap|secret)s? "{_NAME}" (not found|is forbidden)'
    rf"|couldn't find key {_NAME} in (ConfigMap|Secret) {_NAME}|failed to sync (configmap|secret) cache"
    r"|container has runAsNonRoot and image (will run as root|has non-numeric user)"
    r"|container's runAsUser breaks non-root policy|services have not yet been read"
    r"|(failed to prepare|failed to create|unable to provision|error) subPath",
    re.IGNORECASE,
)


def sandbox_failure(message: str) -> str:
    return ": ".join(["Failed to create pod sandbox", *dict.fromkeys(_OF_SANDBOXES.findall(message))])


def configuration_failure(message: str) -> str:
    """Empty if it is not known."""
    return found[0] if (found := _OF_CONFIGURATIONS.match(message)) else ""

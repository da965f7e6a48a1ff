"""Says why a kubelet could not start a pod, from only the phrases that cannot hold a secret.

A runtime can quote the command, a network plugin the annotations, and a bad `subPathExpr` the environment.
"""

import re
from collections.abc import Mapping

from kubelapse.model.causes import root_causes as roots
from kubelapse.model.causes.root_causes import RootCause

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
# The first that matches counts. A message often passes through several layers, and the last ones are vague.
_OF_PULLS = {
    r"toomanyrequests|too many requests|rate limit|pull QPS exceeded": roots.PULL_LIMIT,
    r"x509: |tls: failed to verify": roots.BAD_CERTIFICATE,
    r"no such host|name resolution|server misbehaving": roots.NO_SUCH_HOST,
    r"HTTP response to HTTPS client": roots.PLAIN_HTTP,
    r"no match for platform|no matching manifest|no image found in (manifest list|image index)": (
        roots.WRONG_PLATFORM
    ),
    r"no space left on device": roots.DISK_FULL,
    r"pull access denied|access to the resource is denied": roots.NO_SUCH_REPOSITORY,
    r"manifest unknown|name unknown|\bnot found\b|code = NotFound": roots.NO_SUCH_IMAGE,
    r"\b(unauthorized|denied)(:|$)|40[13] (unauthorized|forbidden)|authorization failed|failed to authorize"
    r"|authentication required|no basic auth credentials": roots.UNAUTHORISED,
    r"invalid reference format": roots.BAD_IMAGE_NAME,
    r"pull policy of Never": roots.NEVER_PULLED,
    r"connection (refused|reset)|no route to host|network is unreachable": roots.REGISTRY_REFUSES,
    r"\btimeout\b|timed out|deadline exceeded": roots.REGISTRY_SILENT,
    r"\b50[0234] (internal server|bad gateway|service (temporarily )?unavailable)": roots.REGISTRY_FAILS,
}
_OF_RUNTIMES = {
    r"OOM-killed|memory limit too low|minimum memory limit|unable to set memory limit|cannot allocate memory"
    r"|set memory limit \d+ too low": roots.TOO_LITTLE_MEMORY,
    r"no space left on device": roots.DISK_FULL,
    r"error mounting|mounting .{1,1000} to rootfs|caused: mount": roots.BAD_MOUNT,
    r"chdir to cwd": roots.NO_SUCH_FOLDER,
    r"executable file .{0,300}not found|exec:? .{1,1000}: no such file or directory": roots.NO_SUCH_COMMAND,
    r"exec:? .{1,1000}(: permission denied|is a directory)": roots.COMMAND_FORBIDDEN,
    r"exec format error": roots.WRONG_FORMAT,
    r"no command specified": roots.NO_COMMAND,
    r"unable to find user|no users found": roots.NO_SUCH_USER,
    r"failed to reserve container name|name is reserved": roots.NAME_RESERVED,
    r"deadline exceeded": roots.RUNTIME_TIMES_OUT,
}
PULL_FAILURES = tuple(_OF_PULLS.values())
# A cloud's or gRPC's name for an error, and the usual phrases.
_OF_PROVISIONERS = re.compile(
    r"\b(?:[A-Z][a-z]{1,20}){0,4}(?:Exceeded|Exhausted|Denied|NotFound|Unavailable|Unauthenticated|Capacity)\b"
    r"|\b(?:Unauthorized|Invalid|Unsupported)(?:[A-Z][a-z]{1,20}){1,3}\b|\b[A-Z_]{1,40}_(?:EXCEEDED|EXHAUSTED)\b"
    r"|(?i:quota exceeded|exceed(?:s|ed) (?:the )?quota|limit exceeded|(?:insufficient|not enough) (?:free )?"
    r"(?:capacity|space|storage)|no space left|out of space|(?:permission|access) denied|not authorized"
    r"|unauthorized|not supported|unsupported|invalid (?:argument|parameter|option)|deadline exceeded"
    r"|timed out|timeout|connection refused|no such host|no topology key found|not found|already exists)"
)
_LONGEST_READ = 4000
_MOST_PHRASES = 4
# Why a source is absent, in a container's reason or in a volume's.
_ABSENT = re.compile(rf'(configmap|secret)s? "({_NAME})" not found', re.IGNORECASE)


def pull_failure(message: str) -> RootCause | None:
    """The registry's answer comes last, after the image's name, which could pass for one."""
    words = re.sub(r'"[^"]*"', " ", message[-_LONGEST_READ:]).split()
    return _recognised(" ".join(word for word in words if "/" not in word), _OF_PULLS)


def runtime_failure(message: str) -> RootCause | None:
    return _recognised(message[-_LONGEST_READ:], _OF_RUNTIMES)


def _recognised(message: str, known: Mapping[str, RootCause]) -> RootCause | None:
    return next((root for signs, root in known.items() if re.search(signs, message, re.IGNORECASE)), None)


def provisioning_failure(message: str) -> str:
    """A provisioner can quote its class's parameters, and those can hold a password."""
    phrases = list(dict.fromkeys(_OF_PROVISIONERS.findall(message[-_LONGEST_READ:])))
    return ", ".join(phrases[:_MOST_PHRASES]) or "the claim's events have its error"


def absent_source(message: str) -> str:
    """The kind and name of the ConfigMap or Secret that is said not to exist. Empty if none is."""
    return f"{found[1].lower()} {found[2]}" if (found := _ABSENT.search(message)) else ""


def sandbox_failure(message: str) -> str:
    return ": ".join(["Failed to create pod sandbox", *dict.fromkeys(_OF_SANDBOXES.findall(message))])


def configuration_failure(message: str) -> str:
    """Empty if it is not known."""
    return found[0] if (found := _OF_CONFIGURATIONS.match(message)) else ""

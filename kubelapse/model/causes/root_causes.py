"""The root causes that kubelapse recognises behind a pod's reason, each with all that is said of it."""

from typing import NamedTuple


class RootCause(NamedTuple):
    """`words` and `shared_by` have places for the names that come with it."""

    words: str
    brief: str
    advice: str
    # What the workloads that share an incident for it have in common. Empty if it is one workload's own.
    shared_by: str = ""


_REGISTRY, _RUNTIME = "registry {registry}", "runtime"
_CHECK_THE_RUNTIME = "Check the node's load and its container runtime."

# An image cannot be pulled. In brackets is the term that registries and runtimes use, to search for.
NO_SUCH_IMAGE = RootCause(
    "the registry has no such image or tag (not found)",
    "no such image or tag",
    "Mend the tag, or push the image.",
)
NO_SUCH_REPOSITORY = RootCause(
    "not authorised, or the repository does not exist (pull access denied)",
    "image pull not authorised",
    "Check the repository's name, and the pull secret.",
)
UNAUTHORISED = RootCause(
    "not authorised by the registry (unauthorized)",
    "image pull not authorised",
    "Check the pull secret, or the nodes' access to the registry.",
    _REGISTRY,
)
NO_SUCH_HOST = RootCause(
    "the registry's name does not resolve (no such host)",
    "unknown registry",
    "Check the registry's name, and the nodes' DNS.",
    _REGISTRY,
)
BAD_CERTIFICATE = RootCause(
    "the registry's certificate is not valid or not trusted (x509)",
    "bad registry certificate",
    "Renew the registry's certificate, or make the nodes trust it.",
    _REGISTRY,
)
PULL_LIMIT = RootCause(
    "the registry's rate limit on pulls is reached (toomanyrequests)",
    "limit on image pulls",
    "Pull with an account or through a mirror, or wait for the limit to pass.",
    _REGISTRY,
)
PLAIN_HTTP = RootCause(
    "the registry speaks HTTP and not HTTPS",
    "registry without TLS",
    "Give the registry a certificate, or let the nodes use it without one.",
    _REGISTRY,
)
REGISTRY_REFUSES, REGISTRY_SILENT, REGISTRY_FAILS = (
    RootCause(words, "registry unavailable", "Check the registry, and the nodes' way to it.", _REGISTRY)
    for words in (
        "the registry cannot be reached (connection refused)",
        "the registry does not answer in time (timeout)",
        "the registry answers with a server error",
    )
)
WRONG_PLATFORM = RootCause(
    "the image is not built for the node's platform (no match for platform)",
    "image for another platform",
    "Build the image for the node's architecture, or keep the pod off such nodes.",
)
BAD_IMAGE_NAME = RootCause(
    "the name is not valid (invalid reference format)", "invalid image name", "Mend the image's name."
)
NEVER_PULLED = RootCause(
    "it is not present on the node, and its pull policy is Never",
    "image not on the node",
    "Load the image onto the node, or change imagePullPolicy.",
)
DISK_FULL = RootCause(
    "the node's disk is full (no space left on device)", "node's disk full", "Free the node's disk.", "disks"
)

# The runtime cannot start a container.
NO_SUCH_COMMAND = RootCause(
    "its command does not exist (executable file not found)",
    "command not found",
    "Mend the container's command, or use an image that has it.",
)
NO_COMMAND = RootCause("no command is specified", "no command", "Give the container or its image a command.")
COMMAND_FORBIDDEN = RootCause(
    "its command may not be run (permission denied)",
    "command not executable",
    "Make the command executable for the container's user.",
)
WRONG_FORMAT = WRONG_PLATFORM._replace(words="its command is not built for the node (exec format error)")
TOO_LITTLE_MEMORY = RootCause(
    "its memory limit is too low for it to start",
    "too little memory to start",
    "Raise the memory limit. Check its unit: 128m is a fraction of a byte, and 128Mi is 128 mebibytes.",
)
BAD_MOUNT = RootCause(
    "the runtime cannot mount a volume at its path (error mounting)",
    "bad mount",
    "Check mountPath and subPath: a file cannot be mounted over a folder, or inside a read-only volume.",
)
NO_SUCH_FOLDER = RootCause(
    "its working directory cannot be entered (chdir)", "bad working directory", "Mend workingDir."
)
NO_SUCH_USER = RootCause(
    "its user does not exist in the image", "unknown user", "Mend the image's user, or set runAsUser."
)
RUNTIME_TIMES_OUT, NAME_RESERVED = (
    RootCause(words, "container runtime overloaded", _CHECK_THE_RUNTIME, _RUNTIME)
    for words in (
        "the runtime does not answer in time (context deadline exceeded)",
        "the runtime is still busy with an earlier try (failed to reserve container name)",
    )
)

# No node takes a pod.
NO_NODE_MATCHES = RootCause(
    "no node matches its node affinity/selector: {0}",
    "no node matches",
    "Mend the pod's nodeSelector or affinity, or add such a node.",
    "selector {0}",
)
TAINTED = RootCause(
    "untolerated taint {0} on {1}, and no other node suits it",
    "taint not tolerated",
    "Tolerate the taint, or take it off.",
    "taint {0}",
)
NODE_AILS = TAINTED._replace(advice="Mend the node. Kubernetes takes that taint off by itself.")
NODE_UNREACHABLE = NODE_AILS._replace(brief="node not ready", shared_by="nodes")
CORDONED = RootCause(
    "every node that suits it is cordoned (unschedulable): {0}",
    "node cordoned",
    "Uncordon a node, or add one that suits the pod.",
    "cordons",
)
TOO_LARGE = RootCause(
    "Insufficient {0}: it requests {1}, and no node that it may use has more than {2}",
    "request that no node can meet",
    "Lower the request, or add a node that is large enough.",
    "more {0} than any node has",
)
VOLUME_ELSEWHERE = RootCause(
    "volume node affinity conflict: the volume of claim {0} needs {1}, which no node that it may use has",
    "no node near its volume",
    "Add a node there, or move the data to a new claim.",
)

# A pod's claim is not bound. The first name is the claim's.
NO_CLAIM = RootCause(
    "the claim {0} does not exist (not found)",
    "missing volume claim",
    "Create the claim, or mend its name. If a tool failed to create it, look for a storage quota.",
    "claim {namespace}/{0}",
)
CLAIM_REFUSED = RootCause(
    "the claim {0} may not be created: {1}", "volume claim refused", "Raise the quota, or make the claim fit."
)
NO_CLASS = RootCause(
    "claim {0} is unbound: its storage class {1} does not exist (not found)",
    "no such storage class",
    "Create the class, or make the claim again with another.",
    "storage class {1}",
)
NO_DEFAULT_CLASS = RootCause(
    "claim {0} is unbound: it has no storage class, and there is no volume without one",
    "no storage class",
    "Make one class the default, or make the claim again with a class.",
    "no storage class",
)
PROVISIONER_FAILS = RootCause(
    "claim {0} is unbound: the provisioner of class {1} failed: {2}",
    "volume provisioning failure",
    "See the claim's events, and the provisioner's logs.",
    "storage class {1}",
)
PROVISIONER_SILENT = RootCause(
    "claim {0} is unbound: it waits for {2}, the provisioner of class {1}",
    "no answer from the provisioner",
    "Check that the provisioner is installed and running.",
    "storage class {1}",
)
NO_FREE_VOLUME, TOO_SMALL, WRONG_ACCESS_MODE, WRONG_VOLUME_MODE, NOT_SELECTED, NO_SUCH_VOLUME = (
    RootCause(
        f"claim {{0}} is unbound: {words}", "no volume fits", "Add a volume that fits, or change the claim."
    )
    for words in (
        "no free volume has {1}, and nothing provisions one",
        "no free volume has the size that it requests: {1}, against at most {2}",
        "no free volume has its access mode {1}",
        "no free volume has its volume mode {1}",
        "no free volume matches its selector {1}",
        "the volume {1} that it names does not exist, or is taken",
    )
)

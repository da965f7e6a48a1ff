"""What derivers know that no stored row says. It is saved, so that it outlasts a restart or a single poll."""

from msgspec import Struct, field

from kubelapse.model.workload import Workload


class Deletion(Struct):
    """Of a workload that had worked."""

    workload: Workload
    labels: str
    time: int
    # If most of the cluster went with it: how many went, and how many there had been.
    share: tuple[int, int] | None = None


class Pace(Struct, array_like=True):
    """How a CronJob's runs have gone."""

    last_success: int = 0
    # The lengths of the last few that succeeded.
    seconds: list[int] = field(default_factory=list)
    # When the first began of those that have since replaced each other.
    unfinished_since: int = 0
    # The advice and the title's words for its last failure, which outlast the pods.
    gist: tuple[str, str] | None = None


class Notes(Struct):
    # When a run first looked for pods that have no workload.
    strays_sought_since: int = 0
    # The uids of the workloads that have never been seen to work.
    unproven: set[str] = field(default_factory=set)
    # The uids of the custom resources whose replicas have been seen to be pods.
    with_pods: set[str] = field(default_factory=set)
    # By uid, since when a workload has waited for its controller.
    lagging: dict[str, int] = field(default_factory=dict)
    # When a controller last acted while some workload waited.
    controller_acted: int = 0
    deletions: list[Deletion] = field(default_factory=list)
    # By NAMESPACE/NAME, each required workload as it was last seen.
    required: dict[str, Workload] = field(default_factory=dict)
    # The names of the nodes that no pod has left since we saw them being cordoned.
    undisturbed: set[str] = field(default_factory=set)
    # By a workload's uid: its change-cause's checksum, and when that came if no rollout has taken it.
    change_causes: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Only between runs: keyed digests of the values in the ConfigMaps in use, as packed lines, and
    # the id of that key.
    config_digests: str = ""
    config_key: str = ""
    # By a CronJob's uid.
    paces: dict[str, Pace] = field(default_factory=dict)
    # By a node's uid: how often it has stopped being ready lately, and when it first and last did.
    node_drops: dict[str, tuple[int, int, int]] = field(default_factory=dict)

"""What is recorded of a DaemonSet. New fields go at the end: the order is that of the CSV columns."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset


class DaemonSetValues(NamedTuple):
    desiredNumberScheduled: A[int, About("Desired", "Nodes that should run the pod.")]
    currentNumberScheduled: A[int, About("Current", "Desired nodes that have a pod, even a Pending one.")]
    numberMisscheduled: A[int, About("Misscheduled", "Nodes that have the pod but should not.")]
    numberReady: A[int, About("Ready", "Desired nodes whose pod is Ready.")]
    numberAvailable: A[int, About("Available", "Desired nodes whose pod was Ready for minReadySeconds.")]
    numberUnavailable: A[int, About("Unavailable", "Desired minus available.")]
    updatedNumberScheduled: A[int, About("Updated", "Desired nodes whose pod has the current template.")]
    generation: A[int, About("Generation", "Counts the changes to the spec.")]
    observedGeneration: A[int, About("Observed generation", "The generation that the status describes.")]
    collisionCount: A[int, About("Collisions", "Hash collisions among the controller's revisions.")]
    conditions: A[str, About("Conditions", "JSON array of each condition's type, status, reason, message.")]
    updateStrategy: A[str, About("Update strategy", "RollingUpdate or OnDelete.")]
    maxUnavailable: A[str | None, About("Max unavailable", "Of a rolling update: a count or a percentage.")]
    maxSurge: A[str | None, About("Max surge", "Of a rolling update: a count or a percentage.")]
    images: A[str, About("Images", "JSON array: the containers' images, then the init containers'.")]
    template: A[str, About("Template", "An id of the pod template, which changes when it does.")]
    owner: A[str | None, About("Owner", "The controlling owner, as Kind/name.")]
    labels: A[str, About("Labels", "JSON object of the object's own labels.")]
    cpuRequest: A[
        int | None, About("CPU request", "Of one pod of the template, in millicores.", is_drifting=True)
    ] = None
    memoryRequest: A[int | None, About("Memory request", "Likewise, in bytes.", is_drifting=True)] = None


DAEMONSETS = Dataset(
    "daemonsets",
    "The status that the controller reports for each DaemonSet.",
    DaemonSetValues,
    identity=("cluster", "namespace", "name", "uid"),
)

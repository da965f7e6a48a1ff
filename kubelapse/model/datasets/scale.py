"""What is recorded of a scalable workload. New fields go at the end: the order is that of the CSV columns."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset

UNKNOWN_WRITER = "unknown"

Count = int | None
Text = str | None


class ScaleValues(NamedTuple):
    specReplicas: A[Count, About("Wanted", "Replicas asked for.")] = None
    statusReplicas: A[Count, About("Actual", "Replicas that exist, ready or not.")] = None
    selector: A[Text, About("Selector", "The label selector of its pods, as `/scale` gives it.")] = None
    readyReplicas: A[Count, About("Ready", "Replicas that are Ready. Built-in kinds.")] = None
    availableReplicas: A[Count, About("Available", "Ready for minReadySeconds. Built-in kinds.")] = None
    updatedReplicas: A[Count, About("Updated", "On the current template. Deployments, StatefulSets.")] = None
    owner: A[Text, About("Owner", "The controlling owner, as Kind/name.")] = None
    scaledBy: A[Text, About("Scaled by", "The field managers of the wanted replicas, or `unknown`.")] = None
    error: A[Text, About("Error", "Why the object's scale could not be read.")] = None
    progressing: A[Text, About("Progressing", "The Progressing condition: True, False or Unknown.")] = None
    progressingReason: A[Text, About("Progress reason", "Its reason.")] = None
    progressingMessage: A[Text, About("Progress message", "Its message.")] = None
    replicaFailure: A[Text, About("Replica failure", "The ReplicaFailure condition's status.")] = None
    replicaFailureReason: A[Text, About("Failure reason", "Its reason.")] = None
    replicaFailureMessage: A[Text, About("Failure message", "Its message.")] = None
    generation: A[Count, About("Generation", "Counts the changes to the spec. Built-in kinds.")] = None
    observedGeneration: A[Count, About("Observed generation", "The generation the status describes.")] = None
    images: A[Text, About("Images", "JSON array of the template's images. Built-in kinds.")] = None
    template: A[Text, About("Template", "An id of the pod template. Built-in kinds.")] = None
    updateStrategy: A[Text, About("Update strategy", "RollingUpdate, Recreate or OnDelete.")] = None
    paused: A[bool | None, About("Paused", "Whether a Deployment's rollouts are paused.")] = None
    partition: A[Count, About("Partition", "A StatefulSet's pods below this number are not updated.")] = None
    labels: A[str, About("Labels", "JSON object of the object's own labels.")] = "{}"
    cpuRequest: A[
        int | None,
        About("CPU request", "Of one pod of the template, in millicores. Built-in kinds.", is_drifting=True),
    ] = None
    memoryRequest: A[int | None, About("Memory request", "Likewise, in bytes.", is_drifting=True)] = None


SCALES = Dataset(
    "scales",
    "Wanted and actual replicas of everything that has a `scale` subresource.",
    ScaleValues,
    identity=("cluster", "namespace", "apiGroup", "kind", "name", "uid"),
)

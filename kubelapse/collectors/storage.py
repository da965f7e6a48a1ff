"""Claims, volumes and storage classes, which say why a pod's claim is not bound."""

from msgspec import Raw, Struct, field

from kubelapse.base.labels import Selector
from kubelapse.base.sharing import Sharing, intern
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import LabelSelector, Metadata
from kubelapse.kube.objects.scheduling import NodeSelector
from kubelapse.model.records import Record, Resource
from kubelapse.model.scheduling import AffinityTerm


class Claim(Struct, frozen=True, gc=False):
    is_bound: bool
    volume: str
    # The rest is kept only until it is bound.
    storage_class: str = ""
    size: str = "0"
    access_modes: tuple[str, ...] = ()
    mode: str = ""
    selector: Selector = ()
    # Whether the scheduler has chosen a node for it, after which a class that waits for that can provision.
    has_node: bool = False


class Volume(Struct, frozen=True, gc=False):
    # The nodes that can reach it. None for all.
    affinity: tuple[AffinityTerm, ...] | None
    # The rest is kept only while it is free.
    is_free: bool = False
    # NAMESPACE/NAME of the only claim that may have it, or empty.
    reserved_for: str = ""
    storage_class: str = ""
    size: str = "0"
    access_modes: tuple[str, ...] = ()
    mode: str = ""
    labels: str = "{}"


class StorageClass(Struct, frozen=True, gc=False):
    # Empty if its volumes are made by hand.
    provisioner: str
    waits_for_pod: bool


# Most volumes in use differ only in their zone.
_shared = Sharing[Volume]()
CLAIMS: Resource[Claim] = Resource("claims", "", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUMES: Resource[Volume] = Resource("volumes", "", "PersistentVolume", "persistentvolumes")
CLASSES: Resource[StorageClass] = Resource(
    "storage classes", "storage.k8s.io", "StorageClass", "storageclasses"
)
STORAGE: tuple[Resource, ...] = (CLAIMS, VOLUMES, CLASSES)


class _Annotations(Struct):
    # The older way to name a class. Where both are given, it wins.
    storage_class: str = field(default="", name="volume.beta.kubernetes.io/storage-class")
    node: str = field(default="", name="volume.kubernetes.io/selected-node")


class _Metadata(Metadata):
    annotations: _Annotations = field(default_factory=_Annotations)


class _Size(Struct):
    storage: str = "0"


class _Resources(Struct):
    requests: _Size = field(default_factory=_Size)


class _Reference(Struct):
    namespace: str = ""
    name: str = ""


class _NodeAffinity(Struct):
    required: NodeSelector | None = None


class _Spec(Struct):
    storageClassName: str = ""
    accessModes: tuple[str, ...] = ()
    volumeMode: str = "Filesystem"
    # A claim's.
    volumeName: str = ""
    resources: _Resources = field(default_factory=_Resources)
    selector: LabelSelector = field(default_factory=LabelSelector)
    # A volume's.
    capacity: _Size = field(default_factory=_Size)
    claimRef: _Reference | None = None
    nodeAffinity: _NodeAffinity = field(default_factory=_NodeAffinity)


class _Status(Struct):
    phase: str = ""


class _ClaimOrVolume(Struct):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    @property
    def storage_class(self) -> str:
        return intern(self.metadata.annotations.storage_class or self.spec.storageClassName)


class _Class(Struct):
    """Its parameters are left out. They can hold a password."""

    metadata: Metadata
    provisioner: str = ""
    volumeBindingMode: str = ""


def decode_claim(raw: Raw) -> Record[Claim]:
    found = decode(raw, _ClaimOrVolume)
    metadata, spec = found.metadata, found.spec
    if found.status.phase == "Bound":
        return metadata.record(Claim(True, intern(spec.volumeName)))
    return metadata.record(
        Claim(
            False,
            spec.volumeName,
            found.storage_class,
            spec.resources.requests.storage,
            spec.accessModes,
            spec.volumeMode,
            spec.selector.requirements,
            bool(metadata.annotations.node),
        )
    )


def decode_volume(raw: Raw) -> Record[Volume]:
    found = decode(raw, _ClaimOrVolume)
    metadata, spec = found.metadata, found.spec
    affinity = spec.nodeAffinity.required.terms if spec.nodeAffinity.required else None
    if found.status.phase in ("Bound", "Released", "Failed"):
        # Its claim has the same name for it.
        return Record(metadata.uid, "", intern(metadata.name), _shared(Volume(affinity)))
    return metadata.record(
        Volume(
            affinity,
            True,
            f"{spec.claimRef.namespace}/{spec.claimRef.name}" if spec.claimRef else "",
            found.storage_class,
            spec.capacity.storage,
            spec.accessModes,
            spec.volumeMode,
            metadata.labels_text,
        )
    )


def decode_class(raw: Raw) -> Record[StorageClass]:
    found = decode(raw, _Class)
    provisioner = "" if found.provisioner == "kubernetes.io/no-provisioner" else found.provisioner
    return found.metadata.record(StorageClass(provisioner, found.volumeBindingMode == "WaitForFirstConsumer"))


COLLECTORS: list[Collector] = [
    Collector(CLAIMS, "v1", decode_claim),
    Collector(VOLUMES, "v1", decode_volume, namespaced=False),
    Collector(CLASSES, "v1", decode_class, namespaced=False),
]

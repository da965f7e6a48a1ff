"""The ConfigMaps that a pod template uses."""

from msgspec import Raw, Struct, field

from kubelapse.base.sharing import intern
from kubelapse.kube.api import decode


class _Name(Struct):
    name: str = ""


class _Use(Struct):
    """A volume, a part of one, a variable or a set of variables."""

    configMap: _Name | None = None
    configMapRef: _Name | None = None
    configMapKeyRef: _Name | None = None
    valueFrom: "_Use | None" = None
    projected: "_Use | None" = None
    sources: "list[_Use] | None" = None

    def names(self) -> list[str]:
        own = [found.name for found in (self.configMap, self.configMapRef, self.configMapKeyRef) if found]
        parts = (self.valueFrom, self.projected, *(self.sources or ()))
        return own + [name for part in parts if part for name in part.names()]


class _Container(Struct):
    env: tuple[_Use, ...] = ()
    envFrom: tuple[_Use, ...] = ()


class _Spec(Struct):
    containers: tuple[_Container, ...] = ()
    initContainers: tuple[_Container, ...] = ()
    volumes: tuple[_Use, ...] = ()


class _Template(Struct):
    spec: _Spec = field(default_factory=_Spec)


def config_maps_of(template: Raw) -> tuple[str, ...]:
    # Each change of a workload's status comes through here, and this test is far quicker than decoding.
    if b'"configMap' not in bytes(template):
        return ()
    spec = decode(template, _Template).spec
    containers = (*spec.containers, *spec.initContainers)
    uses = (*spec.volumes, *(use for container in containers for use in (*container.env, *container.envFrom)))
    return tuple(sorted({intern(name) for use in uses for name in use.names()}))

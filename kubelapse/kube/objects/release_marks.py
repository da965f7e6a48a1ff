"""The labels and annotations by which Helm, Argo CD and Flux mark what they deploy."""

import re
from itertools import takewhile
from typing import NamedTuple

from msgspec import field

from kubelapse.base.words import printable, shortened
from kubelapse.kube.objects.managed_fields import ManagedMetadata
from kubelapse.kube.objects.team_annotations import TeamAnnotations
from kubelapse.model.datasets.source import ARGO_CD, FLUX, HELM

_HELM_NAME, _TRACKING_ID = "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"
_FLUX_KINDS = {"helm.toolkit.fluxcd.io": "HelmRelease", "kustomize.toolkit.fluxcd.io": "Kustomization"}
_MANAGERS = {HELM: ("helm",), ARGO_CD: ("argocd",), FLUX: ("helm-controller", "kustomize-controller")}
_CHART_VERSION = re.compile(r"-(v?\d+\.\d+[\w.-]*)$")
_PROGRAMS = re.compile(r"(.*[/\\])?(kubectl|oc|helm)(\.exe)?")
_LONGEST = 200


class Marks(NamedTuple):
    # Empty if there is only a cause.
    tool: str = ""
    # These three name the release, or the object that deploys it. Argo CD may leave out the namespace.
    kind: str = ""
    namespace: str = ""
    name: str = ""
    version: str = ""
    cause: str = ""
    # The field managers that are the tool.
    managers: frozenset[str] = frozenset()
    # When the tool last wrote, unless another has written since.
    written: int | None = None


class Annotations(TeamAnnotations):
    helm_name: str = field(default="", name=_HELM_NAME)
    helm_namespace: str = field(default="", name="meta.helm.sh/release-namespace")
    tracking_id: str = field(default="", name=_TRACKING_ID)
    cause: str = field(default="", name="kubernetes.io/change-cause")


def marks_of(metadata: ManagedMetadata, annotations: Annotations) -> Marks | None:
    cause = _without_arguments(annotations.cause[: 2 * _LONGEST])
    if not (found := _owner(metadata, annotations)):
        return Marks(cause=cause) if cause else None
    (tool, kind, namespace, name), mark = found
    labels, times = metadata.labels or {}, metadata.times_written()
    chart = _CHART_VERSION.search(labels.get("helm.sh/chart") or labels.get("chart", ""))
    # A program that uses Helm as a library has a name of its own.
    own = set(metadata.writers_of(("metadata", *mark)).split(", "))
    managers = frozenset(
        manager for manager in times if manager in own or manager.startswith(_MANAGERS[tool])
    )
    written = max((times[manager] for manager in managers), default=None)
    return Marks(
        tool,
        kind,
        _plain(namespace),
        _plain(name),
        # A label cannot hold the plus sign of a version.
        chart[1].replace("_", "+") if chart else "",
        cause,
        managers,
        written if written == max(times.values(), default=None) else None,
    )


def _owner(
    metadata: ManagedMetadata, annotations: Annotations
) -> tuple[tuple[str, str, str, str], tuple[str, str]] | None:
    """The tool, kind, namespace and name, and the mark that says so. Flux and Argo CD go before Helm."""
    labels = metadata.labels or {}
    for group, kind in _FLUX_KINDS.items():
        if name := labels.get(f"{group}/name"):
            return (FLUX, kind, labels.get(f"{group}/namespace", ""), name), ("labels", f"{group}/name")
    if application := annotations.tracking_id.partition(":")[0]:
        return _of_argo_cd(application), ("annotations", _TRACKING_ID)
    # Many charts set the last of these labels for a purpose of their own.
    is_managed = any(entry.manager.startswith(_MANAGERS[ARGO_CD]) for entry in metadata.managedFields or ())
    for label in ("argocd.argoproj.io/instance", *(["app.kubernetes.io/instance"] if is_managed else [])):
        if application := labels.get(label, ""):
            return _of_argo_cd(application), ("labels", label)
    if name := annotations.helm_name:
        return (HELM, "", annotations.helm_namespace or metadata.namespace, name), ("annotations", _HELM_NAME)
    return None


def _of_argo_cd(application: str) -> tuple[str, str, str, str]:
    namespace, _, name = application.rpartition("_")
    return ARGO_CD, "Application", namespace, name


def _without_arguments(cause: str) -> str:
    """`kubectl --record` writes the whole command line, with any password in it."""
    words = cause.split()
    if words and _PROGRAMS.fullmatch(words[0]):
        safe = r"[\w./:@=-]+" if words[1:3] == ["set", "image"] else r"[\w./-]+"
        words[1:] = takewhile(lambda word: word[0] != "-" and re.fullmatch(safe, word), words[1:])
    return _plain(" ".join(words))


def _plain(text: str) -> str:
    return printable(shortened(text, _LONGEST))

"""Whether a workload runs the images that a release is expected to bring."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kubelapse.base.errors import UsageError
from kubelapse.base.json_text import names_from_json
from kubelapse.base.words import counted, listed
from kubelapse.history.workloads.explanation import Explanation, Member
from kubelapse.history.workloads.readiness import live_pods
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.replicas import wanted_replicas

_REFERENCE = re.compile(r"[\w.-]+(:\d+(?=/))?(/[\w.-]+)*(:[\w.-]+)?(@[\w+.-]+:\w+)?")
_DEFAULT_REGISTRY = re.compile(r"^((index\.)?docker\.io/)?(library/)?")


class Image(NamedTuple):
    repository: str
    tag: str
    digest: str

    @classmethod
    def of(cls, reference: str) -> "Image":
        name, _, digest = reference.partition("@")
        # A colon before the last slash is that of a registry's port.
        repository, tag = name.rsplit(":", 1) if ":" in name.rpartition("/")[2] else (name, "")
        return cls(_DEFAULT_REGISTRY.sub("", repository), tag, digest)

    def accepts(self, other: "Image") -> bool:
        """A digest settles it. Without one, a tag also accepts that tag pinned to any digest."""
        is_same = self.digest == other.digest if self.digest else self.tag == (other.tag or "latest")
        return is_same and self.repository == other.repository

    def __str__(self) -> str:
        return self.repository + (self.tag and f":{self.tag}") + (self.digest and f"@{self.digest}")


def parse_image(text: str) -> Image:
    image = Image.of(text.strip())
    if not (_REFERENCE.fullmatch(text.strip()) and (image.tag or image.digest)):
        raise UsageError(f"{text!r} is not an image with a tag or digest. Write one such as shop/web:1.4.2.")
    return image


def _images_in(lists: Iterable[str | None]) -> set[Image]:
    """Each list is JSON, as rows hold it."""
    return {Image.of(name) for names in set(lists) for name in names_from_json(names)}


def images_of(found: Explanation) -> set[Image]:
    """Those of its template. A custom resource's template cannot be read, so its pods stand in."""
    template = found.reported.images if found.reported else None
    return _images_in([template] if template else (pod.values.images for pod in live_pods(found)))


class ExpectedImages:
    """Each speaks only for its own repository, so a release's other images may be anything."""

    def __init__(self, images: Sequence[Image]) -> None:
        self.images = images
        self._repositories = {image.repository for image in images}

    def absent_from(self, images: set[Image]) -> list[Image]:
        return [expected for expected in self.images if not any(map(expected.accepts, images))]

    def are_in(self, images: set[Image]) -> bool:
        """Whether one of these images is expected, and none is outdated."""
        return len(self.absent_from(images)) < len(self.images) and not self._outdated(images)

    def are_run_by(self, pod: Member) -> bool:
        return self.are_in(_images_in([pod.values.images]))

    def are_lacked_by(self, pod: Member) -> bool:
        return bool(self._outdated(_images_in([pod.values.images])))

    def why_not_running(self, found: Explanation) -> str:
        """Empty once the pods that work are those with the expected images."""
        if not (self.images and (reported := found.reported)):
            return ""
        images, pods, wanted = images_of(found), live_pods(found), wanted_replicas(reported) or 0
        if outdated := self._outdated(images):
            return f"it still has the image {listed(map(str, outdated))}"
        if old := [pod for pod in pods if self.are_lacked_by(pod)]:
            outdated = self._outdated(_images_in(pod.values.images for pod in old))
            return f"{listed(map(str, outdated))} is still on {counted(len(old), 'pod')}"
        updated = reported.updatedReplicas if isinstance(reported, ScaleValues) else wanted
        if updated is None and wanted and not found.observed.is_complete:
            return "its images are unknown, as its pods are not being observed"
        # A partition leaves old pods, and a custom resource does not say which are old.
        if new := [pod for pod in pods if self.are_run_by(pod)]:
            updated = sum(pod.values.available for pod in new)
        if self.are_in(images) and updated is not None and updated < wanted:
            return f"{updated:,} of {counted(wanted, 'pod')} work with the new image"
        return ""

    def _outdated(self, images: set[Image]) -> list[Image]:
        return [
            image
            for image in images
            if image.repository in self._repositories
            if not any(expected.accepts(image) for expected in self.images)
        ]

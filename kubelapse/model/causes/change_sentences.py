"""Where rollouts, changes of ConfigMaps and their sources become words."""

import re

from kubelapse.base.json_text import names_from_json
from kubelapse.base.times import SECOND, format_duration
from kubelapse.base.words import joined, listed, shortened
from kubelapse.model.datasets.config_change import ConfigChange
from kubelapse.model.datasets.rollout import RolloutValues, TemplateChange
from kubelapse.model.datasets.scale import UNKNOWN_WRITER
from kubelapse.model.datasets.source import ARGO_CD, FLUX, HELM, source_from_json
from kubelapse.model.workload import Workload

_MOST_CHANGES = 3
_CONTAINER_FIELD = re.compile(r"spec\.(?:containers|initContainers)\[(.+?)\]\.(.+)")
_FIELD_NAMES = {
    r"resources\.limits\.(.+)": r"\1 limit",
    r"resources\.requests\.(.+)": r"\1 request",
    r"env\[(.+?)\](\.value|\.name)?": r"variable \1",
}
_TOOLS = {HELM: "Helm release", ARGO_CD: "Argo CD application", FLUX: "Flux's"}
# A chart stamps these on every template, so they say less than any other change.
_STAMPS = re.compile(r"metadata\.labels\.(helm\.sh/chart|chart|app\.kubernetes\.io/version)")


def describe_rollout(rollout: RolloutValues, most: int = _MOST_CHANGES) -> str:
    """`memory limit 512Mi to 256Mi, by argocd`."""
    if not (changes := rollout.field_changes):
        before, after = (
            ", ".join(names_from_json(images)) or "unknown"
            for images in (rollout.imagesBefore, rollout.imagesAfter)
        )
        return joined(
            ", ", f"image {before} to {after}" if before != after else "the template changed", _by(rollout)
        )
    changes = tuple(change for change in changes if not _STAMPS.fullmatch(change.path)) or changes
    containers = {found[1] for change in changes if (found := _CONTAINER_FIELD.fullmatch(change.path))}
    said = list(dict.fromkeys(_change(change, len(containers) > 1) for change in changes))
    said[most:] = [f"and {len(said) - most:,} more"] if len(said) > most else []
    return joined(", ", *said, _by(rollout))


def _change(change: TemplateChange, names_container: bool) -> str:
    name = change.path.removeprefix("spec.")
    if found := _CONTAINER_FIELD.fullmatch(change.path):
        named = (
            field.expand(words)
            for pattern, words in _FIELD_NAMES.items()
            if (field := re.fullmatch(pattern, found[2]))
        )
        name = next(named, found[2]) + (f" of {found[1]}" if names_container else "")
    if change.before is None and change.after is None:
        return f"{name} changed"
    return f"{name} {shortened(change.before or 'none', 120)} to {shortened(change.after or 'none', 120)}"


def near_rollout(workload: Workload, rollout: RolloutValues, began: int) -> str:
    """The sentence for an incident that began while this rollout went on, or soon after."""
    if not rollout.started:
        return f"A rollout of {workload.path} began while not observed: {describe_rollout(rollout)}."
    if rollout.ended and rollout.ended + SECOND <= began:
        when = f"ended {format_duration(began - rollout.ended)} before"
    elif rollout.started + SECOND <= began:
        when = f"started {format_duration(began - rollout.started)} before"
    else:
        when = "started when"
    return f"A rollout of {workload.path} {when} the trouble began: {describe_rollout(rollout)}."


def describe_config_change(change: ConfigChange) -> str:
    """`ConfigMap settings was changed (key timeout), by helm`."""
    keys = names_from_json(change.keys) if change.change == "changed" else ()
    named = f" ({'keys' if keys[1:] else 'key'} {listed(keys, 5)})" if keys else ""
    return joined(", ", f"ConfigMap {change.configMap} was {change.change}{named}", _by(change))


def near_config_change(workload: Workload, change: ConfigChange, before: int) -> str:
    """The sentence for an incident that began `before` after the change was seen."""
    when = f"{format_duration(before)} before" if before >= SECOND else "Just before"
    if change.seenLate:
        when = f"At least {when}" if before >= SECOND else "While not observed, perhaps before"
    return f"{when} the trouble of {workload.path} began, its {describe_config_change(change)}."


def release_in_words(tool: str, name: str) -> str:
    return f"{_TOOLS[tool]} {name}"


def _by(change: RolloutValues | ConfigChange) -> str:
    """Who made it: the release or else the writer, and the change-cause."""
    source, writers = source_from_json(change.source), change.changedBy
    who = "" if writers in (None, UNKNOWN_WRITER) else f"by {writers}"
    if source.tool:
        # Commits go by their first characters.
        revision = re.sub(r"\b([0-9a-f]{12})[0-9a-f]{28,52}\b", r"\1", source.revision)
        details = joined(
            ", ",
            source.version and f"chart {source.version}",
            f"revision {revision}" if revision not in ("", source.version) else "",
        )
        who = joined(" ", f"by {release_in_words(source.tool, source.name)}", details and f"({details})")
    return joined(", ", who, source.cause and f'with the change-cause "{source.cause}"')

"""Gathers settings: flags beat KUBELAPSE_* variables, which beat the file."""

import os
from collections.abc import Callable, Container, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from platformdirs import user_config_path
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.locations import Url
from kubelapse.config.incidents import HoldTimes, Ignore, IncidentSettings, Require
from kubelapse.config.maintenance import Maintenance
from kubelapse.config.routes import Route
from kubelapse.config.schedules import ReportSchedule, Schedule
from kubelapse.config.settings import Settings
from kubelapse.config.targets import Target
from kubelapse.config.values import Section
from kubelapse.config.yaml_file import YamlFile

_PREFIX = "KUBELAPSE_"
_FLAGS = {"contexts": "--context", "namespaces": "--namespace"}
_SECTIONS: dict[str, type[Section]] = {
    "exports": Schedule,
    "reports": ReportSchedule,
    "targets": Target,
    "notifications": Route,
    "maintenance": Maintenance,
    "incidents": IncidentSettings,
    "hold": HoldTimes,
    "ignore": Ignore,
    "require": Require,
}

Locate = Callable[[Sequence[str | int]], str]


def settings_path(config: Path | str | None) -> Path | None:
    if named := config or os.environ.get(f"{_PREFIX}CONFIG"):
        return Path(os.path.expanduser(named))  # noqa: PTH111 (pathlib raises for an unknown ~user)
    default = user_config_path("kubelapse") / "config.yaml"
    return default if default.exists() else None


def load_settings(config: Path | str | None = None, **flags: object) -> Settings:
    """Merges the file, the variables and the flags. A flag that is None or empty counts as not given."""
    variables, from_flags = _variables(), settings_from_flags(**flags)
    layers = [
        _validate(_without_unused_store(variables, from_flags.model_fields_set), _variable, Path.cwd()),
        from_flags,
    ]
    if path := settings_path(config):
        file = YamlFile(path)
        data = _without_unused_store(file.data, {*variables, *from_flags.model_fields_set})
        layers.insert(0, _validate(data, file.locate, path.absolute().parent))
    merged = {name: getattr(layer, name) for layer in layers for name in layer.model_fields_set}
    if {"store", "server"} <= from_flags.model_fields_set:
        raise UsageError("Give --store or --server, not both.")
    # They stand in for each other, so a store beats a server that a weaker layer names.
    choosing = [layer for layer in layers if layer.model_fields_set & {"store", "server"}]
    merged["server"] = choosing[-1].server if choosing else None
    return Settings().model_copy(update=merged)


def settings_from_flags(**flags: object) -> Settings:
    given = {name: value for name, value in flags.items() if value not in (None, [], ())}
    return _validate(given, lambda keys: _flag(str(keys[0])), Path.cwd())


def parse_store(text: str) -> Path | Url:
    return _validate({"store": text}, lambda _: "TARGET", Path.cwd()).store


def _without_unused_store(data: Mapping[str, object], overridden: Container[str]) -> dict[str, object]:
    """Drops `store` where it is overridden, since it may use a ${VARIABLE} that is not set here."""
    return {name: value for name, value in data.items() if name != "store" or name not in overridden}


def _variable(keys: Sequence[str | int]) -> str:
    return f"{_PREFIX}{keys[0]}".upper()


def _flag(setting: str) -> str:
    return _FLAGS.get(setting, f"--{setting.replace('_', '-')}")


def _variables() -> dict[str, str]:
    known = [*Settings.model_fields, "config"]
    values = {}
    for variable, value in os.environ.items():
        # Kubernetes sets KUBELAPSE_PORT=tcp://… and more in pods beside a Service named kubelapse.
        if not variable.startswith(_PREFIX) or not value or value.startswith("tcp://"):
            continue
        name = variable.removeprefix(_PREFIX).lower()
        if name in Settings.model_fields:
            values[name] = value
        elif name not in known and (close := get_close_matches(name, known, n=1, cutoff=0.75)):
            raise UsageError(f"{variable} is not a setting. Did you mean {_PREFIX}{close[0].upper()}?")
    return values


def _validate(data: Mapping[str, object], locate: Locate, folder: Path) -> Settings:
    try:
        return Settings.model_validate(data, context={"folder": folder})
    except ValidationError as invalid:
        # A misspelt name also leaves the right one missing, so it is the error worth telling.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise UsageError(f"{locate(error['loc'])}: {_explain(error)}") from None


def names_of(section: type[Section]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _explain(error: ErrorDetails) -> str:
    *parents, name = [key for key in error["loc"] if isinstance(key, str)] or ["A name"]
    match error["type"]:
        case "extra_forbidden":
            section = _SECTIONS[parents[-1]] if parents else Settings
            return f"{name!r} is not a setting. {suggest(name, names_of(section))}"
        case "missing":
            return f"{name!r} is missing. Add it."
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "tuple_type":
            return f"{name!r} must hold 'name: value' lines, indented below it."
    return f"{name!r} {error['msg'].removeprefix('Input ')}."

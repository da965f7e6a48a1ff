"""Reads a YAML file that a person wrote, and finds the line that a value came from."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from kubelapse.base.errors import UsageError
from kubelapse.base.yaml_text import Loader, YamlError, parse_yaml

_LARGEST = 1024 * 1024


class _TextLoader(Loader):
    """Leaves scalars as text, so that the namespace `no` or `007` stays what was typed."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value not in (None, "")}


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self._content = file.read(_LARGEST + 1)
            if len(self._content) > _LARGEST:
                raise UsageError(f"{path} is over 1 MiB, too large for a settings file. Check --config.")
            self.data = parse_yaml(path, self._content, _TextLoader) or {}
        except OSError as error:
            raise UsageError(f"Cannot read the settings {path}: {error.strerror}. Check --config.") from None
        except YamlError as error:
            raise UsageError(
                f"{error} Save it as UTF-8, indent with spaces, and quote a value that starts with *, @ or !."
            ) from None
        if not isinstance(self.data, dict):
            raise UsageError(f"{path} must hold 'name: value' lines, such as 'interval: 30s'.")

    def locate(self, keys: Sequence[str | int]) -> str:
        """The file and line of the value at the path `keys` or, if it is missing, of its nearest parent."""
        node, line = yaml.compose(self._content, _TextLoader), 0
        for wanted in keys:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == wanted:
                        node, line = value, key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(wanted, int) and wanted < len(node.value):
                node = node.value[wanted]
                line = node.start_mark.line
        return f"{self.path}, line {line + 1}"

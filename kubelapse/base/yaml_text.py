"""Parses YAML that a person wrote. Whatever is wrong with it becomes an error that names the line."""

from pathlib import Path
from typing import Any

import yaml

from kubelapse.base.errors import KubelapseError

# Far more than any kubeconfig or settings file has, and far less than Python's stack allows.
_DEEPEST = 50


class YamlError(KubelapseError):
    """The file, the line and the fault. The line's text is left out, since it may hold a secret."""


class Loader(yaml.SafeLoader):
    """PyYAML lets some bad input end in whichever exception it happens to cause. This one does not."""

    def __init__(self, content: bytes | str) -> None:
        super().__init__(content)
        self._depth = 0
        # How many levels each finished node has, counting what its aliases stand for.
        self._heights: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        is_alias = self.check_event(yaml.AliasEvent)
        self._check_depth(1)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._heights[node] = 1 + max((self._heights[child] for child in _children(node)), default=0)
        # An alias of a node that is not finished makes that node contain itself.
        self._check_depth(self._heights.get(node, _DEEPEST))
        return node

    def _check_depth(self, levels_below: int) -> None:
        if self._depth + levels_below > _DEEPEST:
            problem = f"lists and mappings are nested more than {_DEEPEST} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())

    def construct_object(self, node: yaml.Node, deep: bool = False) -> object:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError):
            raise yaml.MarkedYAMLError(
                problem=f"the value is not a valid {node.tag.rpartition(':')[2]}",
                problem_mark=node.start_mark,
            ) from None


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def parse_yaml(path: Path, content: bytes, loader: type[Loader] = Loader) -> Any:
    try:
        return yaml.load(content, loader)
    except yaml.YAMLError as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            raise YamlError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}.") from None
        raise YamlError(f"{path} is not UTF-8 or UTF-16 text.") from None
    except (ValueError, OverflowError, TypeError):
        # An escape that names no character, or a tag on the wrong kind of value.
        raise YamlError(f"{path} has an escape or a tag that is not valid YAML.") from None

"""The kinds of value that settings hold, read as people write them."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
)

from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.labels import Selector, parse_selector
from kubelapse.base.locations import Url
from kubelapse.base.times import parse_duration
from kubelapse.model.rows import Filter


def parsed(parse: Callable[[str], object]) -> PlainValidator:
    def validate(value: object) -> object:
        if not isinstance(value, str):
            raise ValueError("Give a single value.")
        return parse(value)

    return PlainValidator(validate)


def _path(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("Give a single path.")
    text = str(value)
    if "://" in text:
        # The rest of a URL may hold a password.
        raise ValueError(f"{text.partition('://')[0]}:// is not supported here. Give a local path.")
    try:
        path = Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"The home folder in {text!r} is unknown. Give the full path.") from None
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path


def _store(value: object, info: ValidationInfo) -> Path | Url:
    if not isinstance(value, str):
        return _path(value, info)
    text = with_variables(value.strip())
    if re.match(r"postgres(ql)?(\+\w+)?://", text):
        return Url(text)
    # As a file's name, a mistyped URL or a connection string would show its password.
    if "://" not in text and re.search(
        r"^postgres(ql)?:|:[^/\\]*@|(^|[\s;])(?i:host|dbname|password)\s*=", text
    ):
        raise ValueError("Give a file's path, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    return _path(text.removeprefix("sqlite:///"), info)


def _folder(value: object, info: ValidationInfo) -> Path | Url:
    return Url(value.strip()) if isinstance(value, str) and "://" in value else _path(value, info)


def with_variables(text: str) -> str:
    """Fills in ${NAME}, so that a secret need not stand in the file."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise UsageError(f"The settings use ${{{found[1]}}}, which is not set. Set that variable.")
        return os.environ[found[1]].strip()

    return re.sub(r"\$\{(\w+)\}", value, text)


def split_names(value: object) -> tuple[str, ...]:
    """A list, a lone name, or names with commas between them."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ValueError("Give a name or a list of names.")
    names = (name.strip() for item in items for name in item.split(","))
    return tuple(dict.fromkeys(name for name in names if name))


def _namespace(name: str) -> str:
    # A pattern must be able to match a namespace, so each wildcard is checked as if it were a letter.
    example = re.sub(r"[*?]|\[!?[a-z0-9-]+\]", "a", name)
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", example):
        raise ValueError(
            f"{name!r} cannot be a namespace. Use lower-case letters, digits, hyphens, and * for any."
        )
    return name


def parse_filter(
    clusters: Sequence[str],
    namespaces: Sequence[str],
    namespace_selector: str = "",
    selector: str = "",
    search: str = "",
) -> Filter:
    """From the texts of a question or of a page's address."""
    try:
        names = tuple(map(_namespace, split_names(list(namespaces))))
    except ValueError as error:
        raise UsageError(str(error)) from None
    return Filter(
        tuple(clusters),
        names,
        parse_selector(selector),
        search,
        namespace_selector=parse_selector(namespace_selector),
    )


def node_names(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if re.search(r"[=\s(]|^!", name):
            raise UsageError(
                f"{name!r} cannot be a node's name. To choose nodes by label, give it as a node selector: "
                "--node-selector, or 'node_selector' in the settings."
            )
    return names


def members(names: Iterable[str], choices: Iterable[str], noun: str) -> tuple[str, ...]:
    names, known = tuple(names), [str(choice) for choice in choices]
    for name in names:
        if name not in known:
            raise UsageError(f"{name!r} is not a {noun}. {suggest(name, known)}")
    return names


def _listed(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def _selector(value: object) -> Selector:
    if not isinstance(value, str):
        raise ValueError("Write a selector on one line, as for kubectl -l: app=web,tier!=db.")
    return parse_selector(value)


def _size(text: str) -> int:
    """The number of bytes in a size such as 1.5GB, 2Gi or 500M."""
    # pydantic alone would read 1,5GB as one byte.
    amount = text.strip() if re.fullmatch(r"\s*[\d.]+\s*[A-Za-z]*\s*", text) else ""
    try:
        size = int(TypeAdapter(ByteSize).validate_python(re.sub(r"([KMGTkmgt]i?)$", r"\1B", amount)))
    except ValueError:
        raise ValueError(
            f"{text!r} is not a size. Write a number and a unit, such as 1.5GB or 500Mi."
        ) from None
    if size < 10**6:
        raise ValueError(f"{text!r} is under 1 MB. Give a unit, such as 2GB.")
    return size


Size = Annotated[int, parsed(_size)]
Duration = Annotated[int, parsed(parse_duration)]
StoreLocation = Annotated[Path | Url, PlainValidator(_store)]
Folder = Annotated[Path | Url, PlainValidator(_folder)]
OptionalFolder = Annotated[Path | Url | None, PlainValidator(_folder)]
OptionalPath = Annotated[Path | None, PlainValidator(_path)]
Labels = Annotated[Selector, PlainValidator(_selector)]
OneOrMany = BeforeValidator(_listed)
Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]
NodeNames = Annotated[Names, AfterValidator(node_names)]
Namespaces = Annotated[tuple[Annotated[str, AfterValidator(_namespace)], ...], BeforeValidator(split_names)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, arbitrary_types_allowed=True, defer_build=True
    )


class Filtered(Section):
    """A section that is about some of the workloads."""

    clusters: Names = ()
    namespaces: Namespaces = ()
    namespace_selector: Labels = ()
    selector: Labels = ()

    @property
    def filter(self) -> Filter:
        return Filter(
            self.clusters, self.namespaces, self.selector, namespace_selector=self.namespace_selector
        )

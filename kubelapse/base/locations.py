"""Places that are not local paths. A URL may hold a password, so only `reveal` gives it whole."""

import importlib
import re
from dataclasses import dataclass
from types import ModuleType

from kubelapse.base.errors import KubelapseError


@dataclass(frozen=True, repr=False)
class Url:
    _text: str

    @property
    def scheme(self) -> str:
        return self._text.partition("://")[0].lower()

    def reveal(self) -> str:
        return self._text

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self._text.rstrip('/')}/{name}")

    def __str__(self) -> str:
        """The URL without its user, password and query. A password may hold any sign, or be in the query."""
        head, _, rest = self._text.partition("://")
        secret, _, place = rest.rpartition("@")
        return f"{head}://{'…' if '?' in secret else place.partition('?')[0]}"

    __repr__ = __str__

    def scrubbed(self, message: str) -> str:
        """Another library's message, with each secret part of this URL replaced by stars."""
        shown = set(re.split(r"[:/@?&=]", str(self)))
        for part in sorted(
            set(re.split(r"[:/@?&=]", self._text)) - shown - {"password"}, key=len, reverse=True
        ):
            message = re.sub(rf"(?<![\w-]){re.escape(part)}(?![\w-])", "***", message) if part else message
        return " ".join(message.split())


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise KubelapseError(
            f"{purpose} needs the package {module}. In a clone of kubelapse, run: pip install '.[{extra}]'"
        ) from None

"""Where a change came from, as far as the cluster tells."""

from msgspec import Struct

from kubelapse.base.json_text import from_json
from kubelapse.model.datasets.fields import About

HELM, ARGO_CD, FLUX = "helm", "argocd", "flux"
SOURCE = About(
    "Source",
    "JSON object with any of `tool` (helm, argocd or flux), `name`, the chart's `version`, `revision`, "
    "and the change-cause as `cause`. Empty if the cluster does not tell.",
)
RELEASE = About("Release", "The tool, namespace and name of the source.", is_internal=True)


class Source(Struct, frozen=True, omit_defaults=True):
    tool: str = ""
    name: str = ""
    version: str = ""
    revision: str = ""
    cause: str = ""


def source_from_json(text: str | None) -> Source:
    return from_json(text or "{}", Source)

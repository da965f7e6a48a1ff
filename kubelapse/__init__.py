"""Records, charts and exports how Kubernetes DaemonSets and scalable workloads change."""

from typing import TYPE_CHECKING

from kubelapse.base.errors import KubelapseError

if TYPE_CHECKING:
    from kubelapse.answers.python_api import History

__version__ = "0.2.0"
__all__ = ["History", "KubelapseError", "__version__"]


def __getattr__(name: str) -> object:
    # History brings in pandas, which a collector has no use for.
    if name == "History":
        from kubelapse.answers.python_api import History

        return History
    raise AttributeError(f"module 'kubelapse' has no attribute {name!r}")

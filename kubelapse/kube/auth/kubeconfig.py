"""Finds a context the way kubectl does. The client library merges files by other rules."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.incluster_config import InClusterConfigLoader

from kubelapse.base.errors import KubelapseError, suggest
from kubelapse.base.yaml_text import YamlError, parse_yaml

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

Entry = dict[str, Any]


class KubeconfigError(KubelapseError):
    pass


class NoKubeconfigError(KubeconfigError):
    """There is no kubeconfig at all, and this is not a pod."""


@dataclass(frozen=True)
class Context:
    """`cluster` and `user` are kubeconfig entries, with absolute paths."""

    name: str
    cluster: Entry
    user: Entry
    namespace: str
    # The user's name, and the file that defines the user.
    user_name: str = ""
    user_file: Path | None = None
    # Whether it is a pod's service account. A kubeconfig's context may have the same name.
    is_service_account: bool = False

    def __repr__(self) -> str:
        return f"Context({self.name!r})"


def reload_context(kubeconfig: Path | None, context: Context) -> Context:
    """The same context as it is now. `kubectl config use-context` must not move a running collector."""
    return context if context.is_service_account else find_context(kubeconfig, context.name)


def find_context(kubeconfig: Path | None, name: str | None) -> Context:
    if kubeconfig and not os.path.exists(kubeconfig):  # noqa: PTH110 (pathlib raises without permission)
        raise KubeconfigError(f"The kubeconfig {kubeconfig} does not exist. Check --kubeconfig.")
    candidates = [kubeconfig] if kubeconfig else _default_paths()
    files = [(path, _read(path)) for path in candidates if os.path.exists(path)]  # noqa: PTH110
    contexts, clusters, users = (_merge(files, kind) for kind in ("context", "cluster", "user"))
    where = ", ".join(str(path) for path in candidates)
    if not contexts and not name:
        if in_cluster := _in_cluster():
            return in_cluster
        if files:
            raise KubeconfigError(f"The kubeconfig {where} has no contexts. Add one, or check --kubeconfig.")
    if not files:
        raise NoKubeconfigError(
            f"No kubeconfig at {where}. Name one with --kubeconfig or KUBECONFIG, "
            "or look around without a cluster: kubelapse demo"
        )
    name = name or next(
        (str(data["current-context"]) for _, data in files if data.get("current-context")), None
    )
    if not name:
        raise KubeconfigError(
            f"The kubeconfig {where} has no current context. Name one with --context. {suggest('', contexts)}"
        )
    if name not in contexts:
        raise KubeconfigError(f"The kubeconfig {where} has no context {name!r}. {suggest(name, contexts)}")
    context = contexts[name]
    cluster, user = clusters.get(str(context.get("cluster")), {}), str(context.get("user") or "")
    if not isinstance(cluster.get("server"), str):
        raise KubeconfigError(
            f"The context {name!r} uses the cluster {context.get('cluster')!r}, "
            f"which has no server in {where}. Add it with 'kubectl config set-cluster'."
        )
    user_file = next(
        (path.absolute() for path, data in files if user in _merge([(path, data)], "user")), None
    )
    namespace = str(context.get("namespace") or "default")
    return Context(name, cluster, users.get(user, {}), namespace, user, user_file)


def _default_paths() -> list[Path]:
    listed = [os.path.expanduser(path) for path in os.environ.get("KUBECONFIG", "").split(os.pathsep) if path]  # noqa: PTH111
    return [Path(path) for path in listed] or [Path.home() / ".kube" / "config"]


def _read(path: Path) -> Entry:
    try:
        data = parse_yaml(path, path.read_bytes()) or {}
    except OSError as error:
        raise KubeconfigError(
            f"Cannot read the kubeconfig {path}: {error.strerror}. Check the file."
        ) from None
    except YamlError as error:
        raise KubeconfigError(f"{error} Mend the kubeconfig.") from None
    if not isinstance(data, dict):
        raise KubeconfigError(f"{path} is not a kubeconfig. Check --kubeconfig and KUBECONFIG.")
    return data


def _merge(files: list[tuple[Path, Entry]], kind: str) -> dict[str, Entry]:
    """All files' contexts, clusters or users by name. The first file to define a name wins."""
    merged: dict[str, Entry] = {}
    for path, data in files:
        try:
            for item in data.get(f"{kind}s") or []:
                merged.setdefault(str(item["name"]), _anchored(item.get(kind) or {}, path.absolute().parent))
        except (AttributeError, KeyError, TypeError):
            raise KubeconfigError(
                f"{path}: each item under '{kind}s' needs a 'name' and a '{kind}' section. Mend it."
            ) from None
    return merged


def _anchored(entry: Entry, folder: Path) -> Entry:
    """The entry without empty values, and with its paths resolved against the kubeconfig's folder."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    # As kubectl does, drop each ".." with the name before it, even if that is a link.
    entry |= {key: os.path.normpath(folder / entry[key]) for key in _PATH_KEYS if key in entry}
    if (plugin := entry.get("exec")) and os.sep in plugin.get("command", ""):
        entry["exec"] = plugin | {"command": os.path.normpath(folder / plugin["command"])}
    return entry


def service_account() -> Configuration:
    configuration = Configuration()
    token, authority = str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt")
    InClusterConfigLoader(token, authority).load_and_set(configuration)
    return configuration


def _in_cluster() -> Context | None:
    if not (os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").exists()):
        return None
    try:
        account = service_account()
    except (ConfigException, OSError) as error:
        raise KubeconfigError(f"Cannot use the pod's service account in {SERVICE_ACCOUNT}: {error}") from None
    cluster = {"server": account.host, "certificate-authority": account.ssl_ca_cert}
    file = SERVICE_ACCOUNT / "namespace"
    namespace = file.read_text().strip() if file.exists() else "default"
    return Context("in-cluster", cluster, {}, namespace, is_service_account=True)

"""Runs a kubeconfig's credential plugin. The client library would wait for ever, and hide a failure."""

import base64
import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import msgspec

from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth.kubeconfig import Context, Entry

TIMEOUT_SECONDS = 60

_SHARED_WITH_PLUGIN = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)


class Credential(msgspec.Struct):
    token: str = ""
    clientCertificateData: str = ""
    clientKeyData: str = ""
    expirationTimestamp: datetime | None = None

    def as_user(self) -> Entry:
        entry = {
            "token": self.token,
            "client-certificate-data": base64.b64encode(self.clientCertificateData.encode()).decode(),
            "client-key-data": base64.b64encode(self.clientKeyData.encode()).decode(),
        }
        return {key: value for key, value in entry.items() if value}


class _Output(msgspec.Struct):
    status: Credential


def run_plugin(context: Context) -> Credential:
    plugin = context.user["exec"]
    command = [str(word) for word in (plugin.get("command"), *(plugin.get("args") or ()))]
    subject = f"The credential plugin {command[0]!r} of context {context.name!r}"
    interactive = plugin.get("interactiveMode") != "Never" and os.isatty(0)
    variables = {item["name"]: str(item["value"]) for item in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            command,
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": _request(context, interactive)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=sys.stderr if interactive else subprocess.PIPE,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ConnectionProblem(
            f"{subject} gave no answer in {TIMEOUT_SECONDS} s. Sign in with kubectl first."
        ) from None
    except OSError as error:
        hint = plugin.get("installHint") or "Install it, or add its folder to PATH."
        raise ConnectionProblem(f"{subject} cannot be run: {error.strerror}. {hint}") from None
    if done.returncode:
        said = " ".join((done.stderr or b"").decode(errors="replace").split())[-300:]
        raise ConnectionProblem(
            f"{subject} failed ({said or f'exit status {done.returncode}'}). Sign in again."
        )
    try:
        return msgspec.json.decode(done.stdout, type=_Output).status
    except msgspec.DecodeError:
        raise ConnectionProblem(f"{subject} did not print an ExecCredential. Check its arguments.") from None


def _request(context: Context, interactive: bool) -> str:
    plugin = context.user["exec"]
    spec: Entry = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        cluster = {key: context.cluster[key] for key in _SHARED_WITH_PLUGIN if key in context.cluster}
        if authority := context.cluster.get("certificate-authority"):
            cluster.setdefault(
                "certificate-authority-data", base64.b64encode(Path(authority).read_bytes()).decode()
            )
        for extension in context.cluster.get("extensions") or ():
            if extension.get("name") == "client.authentication.k8s.io/exec":
                cluster["config"] = extension.get("extension")
        spec["cluster"] = cluster
    return json.dumps({"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec})

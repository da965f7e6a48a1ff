"""Fetches what a context signs in with: from a token file, a credential plugin or an OIDC provider."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth import oidc
from kubelapse.kube.auth.exec_plugin import run_plugin
from kubelapse.kube.auth.kubeconfig import Context, Entry

_TOKEN_FILE_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Credentials:
    # What they were fetched for.
    context: Context
    # The context's user, with a token or certificate in place of the way to get one.
    user: Entry
    # Seconds since the epoch at which they should be fetched again.
    expires: float = math.inf


def fetch_credentials(context: Context, last: Credentials | None) -> Credentials:
    """Returns `last` while it is good for this context: a plugin can be slow, or ask the user to sign in."""
    if last and last.context != context:
        last = None
    if last and time.time() < last.expires:
        return last
    user = dict(context.user)
    if "tokenFile" in user:
        if token := Path(user["tokenFile"]).read_text(encoding="utf-8-sig").strip():
            return Credentials(context, user | {"token": token}, time.time() + _TOKEN_FILE_SECONDS)
        # It is empty for a moment while it is rewritten. With no token we would be the anonymous user.
        if last:
            return last
        if "token" not in user:
            raise ConnectionProblem(
                f"The token file {user['tokenFile']} of context {context.name!r} is empty. Put a token in it."
            )
    if user.pop("exec", None) and "token" not in user:
        credential = run_plugin(context)
        expiry = credential.expirationTimestamp
        return Credentials(context, user | credential.as_user(), expiry.timestamp() if expiry else math.inf)
    if (provider := user.get("auth-provider")) and provider.get("name") == "oidc":
        del user["auth-provider"]
        if "token" not in user:
            text, expires = oidc.id_token(context)
            return Credentials(context, user | {"token": text}, expires)
    if provider and provider.get("name") == "gcp":
        # It has no expiry, so the last one is used until the server refuses it.
        return Credentials(context, user | {"token": _gcp_token(provider)})
    return Credentials(context, user)


def _gcp_token(provider: Entry) -> str:
    # Importing these takes 9 MB and a tenth of a second, which few kubeconfigs call for.
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    single = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": provider}}],
    }
    configuration = Configuration()
    KubeConfigLoader(single, active_context="it").load_and_set(configuration)
    return str(configuration.api_key["BearerToken"]).removeprefix("Bearer ")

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
_REMOVED_PROVIDERS = {
    "gcp": "Install gke-gcloud-auth-plugin, and run 'gcloud container clusters get-credentials' again.",
    "azure": "Install kubelogin, and run 'kubelogin convert-kubeconfig'.",
}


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
    # The library must see none of these, or it would act on them itself.
    token_file, plugin = user.pop("tokenFile", None), user.pop("exec", None)
    provider = user.pop("auth-provider", {}).get("name")
    if provider in _REMOVED_PROVIDERS:
        raise ConnectionProblem(
            f"The context {context.name!r} uses the auth provider {provider!r}, "
            f"which kubectl dropped in 1.26. {_REMOVED_PROVIDERS[provider]}"
        )
    if token_file:
        if token := Path(token_file).read_text(encoding="utf-8-sig").strip():
            return Credentials(context, user | {"token": token}, time.time() + _TOKEN_FILE_SECONDS)
        # It is empty for a moment while it is rewritten. With no token we would be the anonymous user.
        if last:
            return last
        if "token" not in user:
            raise ConnectionProblem(
                f"The token file {token_file} of context {context.name!r} is empty. Put a token in it."
            )
    if plugin and "token" not in user:
        credential = run_plugin(context)
        expiry = credential.expirationTimestamp
        return Credentials(context, user | credential.as_user(), expiry.timestamp() if expiry else math.inf)
    if provider == "oidc" and "token" not in user:
        text, expires = oidc.id_token(context)
        return Credentials(context, user | {"token": text}, expires)
    return Credentials(context, user)

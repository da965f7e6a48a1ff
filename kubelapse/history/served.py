"""What a server shows to whom. It keeps being asked, so its readers share what they have read."""

import base64
import hmac
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import NamedTuple

import msgspec
from pydantic import SecretStr

from kubelapse.base.errors import NoAccessError
from kubelapse.base.words import listed
from kubelapse.config.access import MUTE, Grant, revealed
from kubelapse.config.settings import Settings
from kubelapse.history.figures.targets import Targets
from kubelapse.history.teams import Teams
from kubelapse.model.access import Access, access_to
from kubelapse.store.database import Store
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader

# The guard puts each request's credential in it. That is all that Streamlit passes on to a page.
CREDENTIAL_HEADER = "kubelapse-credential"
ANONYMOUS = "anonymous"


class Credential(NamedTuple):
    """What a request has proved. What that allows is looked up for each answer, so it can be withdrawn."""

    user: str = ""
    # As the proxy gave them.
    groups: tuple[str, ...] = ()
    # The digest of a password or token.
    secret: str = ""

    @property
    def as_header(self) -> bytes:
        return base64.b64encode(msgspec.json.encode(self))


def credential_in(headers: Mapping[str, str]) -> Credential:
    text = headers.get(CREDENTIAL_HEADER)
    return msgspec.json.decode(base64.b64decode(text), type=Credential) if text else Credential()


def digest_of(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


class Caller(NamedTuple):
    name: str
    access: Access
    # What they may mute. None if nothing.
    mutable: Access | None


class Served:
    def __init__(self, store: Store, settings: Callable[[], Settings]) -> None:
        """`settings` gives those that are in force."""
        self.store, self.settings = store, settings
        self.targets = Targets(lambda: settings().targets)
        self.whole = access_to(settings().namespaces)
        self._teams = Teams(store, settings().namespaces)
        self._cache = ReadCache()

    def grants_of(self, credential: Credential) -> tuple[Grant, ...] | None:
        """None stands for everything. Raises for someone who matches no entry, and reads no store."""
        settings = self.settings()

        def has(secret: SecretStr | None) -> bool:
            return bool(secret) and hmac.compare_digest(digest_of(revealed(secret)), credential.secret)

        if settings.access is None or has(settings.password):
            return None
        if grants := tuple(
            grant
            for grant in settings.access
            if has(grant.token) or set(grant.groups) & set(credential.groups)
        ):
            return grants
        if credential.secret:
            raise NoAccessError("Your token has been withdrawn. Ask whoever runs kubelapse for another.")
        groups = f"in the groups {listed(credential.groups, 20)}" if credential.groups else "in no group"
        raise NoAccessError(
            f"You are signed in as {credential.user or 'nobody'}, {groups}, and no entry under 'access' is "
            "for you. Ask whoever runs kubelapse to add one."
        )

    def caller(self, credential: Credential) -> Caller:
        if (grants := self.grants_of(credential)) is None:
            return Caller(credential.user or ANONYMOUS, self.whole, self.whole)
        muting = tuple(grant for grant in grants if MUTE in grant.can)
        # Whoever has a token can give any user name.
        name = grants[0].name if credential.secret or not credential.user else credential.user
        return Caller(name, self._teams.access_of(grants), self._teams.access_of(muting) if muting else None)

    def new_reader(self, access: Access) -> Reader:
        return CachingReader(self.store, access, self._cache)

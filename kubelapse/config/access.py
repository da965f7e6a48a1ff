"""The `access:` section of the settings."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from kubelapse.base.errors import UsageError
from kubelapse.config.values import Labels, Names, Namespaces, Section, members, parsed, with_variables

MUTE = "mute"
_SHORTEST_SECRET = 8


def _long_enough(secret: str) -> str:
    if len(secret) < _SHORTEST_SECRET:
        raise UsageError(
            f"The password or token is too easy to guess. Use at least {_SHORTEST_SECRET} characters."
        )
    return secret


def _secret(text: str) -> SecretStr:
    # A secret made with `echo` ends in a line break.
    return SecretStr(text.strip() if "${" in text else _long_enough(text.strip()))


Secret = Annotated[SecretStr | None, parsed(_secret)]


def revealed(secret: SecretStr | None) -> str:
    """With its variables filled in, which is put off so that `status` needs no secret."""
    return _long_enough(with_variables(secret.get_secret_value())) if secret else ""


class Grant(Section):
    """One entry: who it is for, and what they get."""

    name: str = Field(min_length=1)
    groups: Names = ()
    token: Secret = None
    clusters: Names = ()
    namespaces: Namespaces = ()
    namespace_selector: Labels = ()
    can: Annotated[Names, AfterValidator(lambda names: members(names, [MUTE], "right"))] = ()

    @model_validator(mode="after")
    def _is_meant(self) -> Self:
        if not (self.groups or self.token):
            raise ValueError("It is for nobody. Give it 'groups' or a 'token'.")
        for name in sorted({"clusters", "namespaces", "namespace_selector"} & self.model_fields_set):
            if not getattr(self, name):
                raise ValueError(f"{name!r} is empty, which would allow all. Leave it out if that is meant.")
        return self

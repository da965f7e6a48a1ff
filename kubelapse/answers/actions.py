"""What a caller can do, beside asking. Commands, the API and the dashboard all go through these."""

from typing import Annotated, ClassVar, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from kubelapse.base.errors import UsageError


class Action(Struct, kw_only=True, forbid_unknown_fields=True):
    command: ClassVar[str]


class MuteAction(Action):
    """Mute an incident or whatever matches, or lift a mute. With nothing given, list the mutes."""

    command = "mute"

    incident: str | None = None
    length: str | None = field(default=None, name="for")
    start: str | None = field(default=None, name="from")
    cluster: list[str] = []
    type: list[str] = []
    namespace: list[str] = []
    workload: list[str] = []
    node: list[str] = []
    node_selector: str | None = None
    reason: str = ""
    lift: Annotated[int, Meta(ge=1, le=2**62)] | None = None


class AckAction(Action, kw_only=True):
    """Say that you have an incident, and add a note to it."""

    command = "ack"

    incident: str
    note: str = ""


ACTIONS = (MuteAction, AckAction)
A = TypeVar("A", bound=Action)


def parse_action(kind: type[A], body: bytes) -> A:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{error}.".replace("`$.", "`")) from None

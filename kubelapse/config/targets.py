"""The `targets:` section of the settings."""

from typing import Annotated

from pydantic import Field, PlainValidator

from kubelapse.base.times import DAY
from kubelapse.base.words import parse_percentage
from kubelapse.config.values import Duration, Filtered


class Target(Filtered):
    name: str = Field(min_length=1)
    # From 0 to 1.
    share: Annotated[float, PlainValidator(parse_percentage)] = Field(alias="availability")
    window: Duration = 30 * DAY

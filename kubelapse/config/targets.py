"""The `targets:` section of the settings."""

from decimal import Decimal, InvalidOperation
from typing import Annotated

from pydantic import Field, PlainValidator

from kubelapse.base.times import DAY
from kubelapse.config.values import Duration, Filtered


def _percentage(value: object) -> float:
    try:
        number = Decimal(str(value).strip().removesuffix("%").replace(",", "."))
        if 1 < number <= 100:
            return float(number / 100)
    except InvalidOperation:
        pass
    raise ValueError(f"{value!r} is not a percentage above 1 and up to 100. Write one such as 99.9.")


class Target(Filtered):
    name: str = Field(min_length=1)
    # From 0 to 1.
    share: Annotated[float, PlainValidator(_percentage)] = Field(alias="availability")
    window: Duration = 30 * DAY

"""A cache for functions of texts whose sizes differ a thousandfold."""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_CHARACTERS = 2**21
_FEWEST, _MOST = 2, 20_000


def cached_by_size(size_of: Callable[..., int]) -> Callable[[Function], Function]:
    """Like `lru_cache`, but it keeps many small answers and few large ones.

    `size_of` is given the arguments, and says how many characters they have.
    """

    def decorate(function: Function) -> Function:
        @cache
        def of_magnitude(octal_digits: int) -> Callable[..., Any]:
            return lru_cache(min(max(_CHARACTERS // 8**octal_digits, _FEWEST), _MOST))(function)

        @wraps(function)
        def cached(*arguments: Any) -> Any:
            return of_magnitude((size_of(*arguments).bit_length() + 2) // 3)(*arguments)

        return cast("Function", cached)

    return decorate

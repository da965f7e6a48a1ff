"""A pod's restarts, and how the last one came about."""

from msgspec import Struct

from kubelapse.base.times import HOUR, MINUTE
from kubelapse.model.causes.causes import ContainerExited

# The kubelet's words for a container that was lost with its node.
LOST_WITH_NODE = ("Unknown", "ContainerStatusUnknown")
# From this many on, restarts are a habit and not an accident.
REPEATED = 3
_RECENT = 15 * MINUTE


class Restarts(Struct, frozen=True, gc=False):
    # Of all its containers together.
    count: int
    # None if the kubelet no longer knows.
    last: ContainerExited | None = None
    # These two are by the node's clock. Until the second, another restart would be no surprise.
    exited: int | None = None
    recent_until: int = 0
    # What was recorded of the last exit while the kubelet still knew it.
    recalled: str | None = None

    def rounded(self) -> "Restarts":
        """With no times, and only the count's first digit, so that an incident need not change with each."""
        count = self.count - self.count % 10 ** (len(str(self.count)) - 1)
        return Restarts(count, self.last, recalled=self.recalled)


def recent_for(count: int, age: int, lived: int) -> int:
    """For how long an exit is recent, from the pod's age then and the length of the run that it ended."""
    usual_gap = age // count if count > 1 else 0
    return max(_RECENT, min(4 * usual_gap, HOUR), 2 * lived if lived <= HOUR else 0)

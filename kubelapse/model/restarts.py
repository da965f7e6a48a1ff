"""A pod's restarts, and how the last one came about."""

from msgspec import Struct

from kubelapse.model.causes import ContainerExited
from kubelapse.model.times import HOUR, MINUTE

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
    # When that container exited, by the node's clock, and for how long it had run.
    exited: int | None = None
    lived: int = 0

    @property
    def recent_until(self) -> int:
        """Until when another restart would be no surprise. A reboot of the node promises none."""
        if not (self.last and self.exited) or self.last.exit_reason in LOST_WITH_NODE:
            return 0
        return self.exited + max(_RECENT, 2 * self.lived if self.lived <= HOUR else 0)

    def rounded(self) -> "Restarts":
        """With no times, and only the count's first digit, so that an incident need not change with each."""
        return Restarts(self.count - self.count % 10 ** (len(str(self.count)) - 1), self.last)

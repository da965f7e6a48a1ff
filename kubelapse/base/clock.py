"""The process's clock. While recording, it follows a step of the machine's clock only if a cluster agrees."""

import time

# A smaller step is taken as it comes.
STEP = 30_000


def machine_time() -> int:
    return time.time_ns() // 1_000_000


def elapsed() -> int:
    """Ms on a clock that nobody can set. On Linux, only this one runs on while the machine sleeps."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000
    return time.monotonic_ns() // 1_000_000


class ProcessClock:
    def __init__(self) -> None:
        # Its time minus `elapsed`. None while it simply gives the machine's time.
        self._offset: int | None = None
        self._is_held = False

    def __call__(self) -> int:
        machine = machine_time()
        if (offset := self._offset) is None:
            return machine
        since_boot = elapsed()
        if abs(machine - since_boot - offset) > STEP:
            return since_boot + offset
        self._offset, self._is_held = machine - since_boot, False
        return machine

    @property
    def machine_error(self) -> int:
        """By how much the machine's clock is ahead of this one. Zero if this one follows it."""
        error = machine_time() - self()
        return error if abs(error) > STEP else 0

    def guard(self) -> None:
        """From now on, it ignores steps until `consult` confirms them."""
        self.set(self())

    def set(self, now: int, is_held: bool = False) -> None:
        """A held clock takes no second opinion."""
        self._offset, self._is_held = now - elapsed(), is_held

    def consult(self, second_opinion: int) -> None:
        if not self._is_held and abs(machine_time() - second_opinion) + STEP < abs(self() - second_opinion):
            self.set(machine_time())


PROCESS_CLOCK = ProcessClock()

"""Times one signal. Its times are ages: ms on a clock that runs only while the signal can be observed."""

from msgspec import Struct


class Spell(Struct, gc=False, omit_defaults=True):
    """Something that goes on, with breaks."""

    start: int
    # Those that have ended, and that a window could still hold.
    breaks: tuple[tuple[int, int], ...] = ()
    # When the present break began.
    paused: int | None = None
    longest_break: int = 0
    # When the last one ended.
    resumed: int = 0

    def pause(self, age: int, patience: int) -> None:
        """If it has gone on for long without one, its earlier breaks say nothing of this one."""
        if self.paused is None:
            self.paused = age
            if age - self.resumed > patience:
                self.longest_break = 0

    def resume(self, age: int, patience: int) -> None:
        """After a break of more than `patience`, it is a new spell."""
        if self.paused is None:
            return
        if (length := age - self.paused) > patience:
            self.start, self.breaks, self.longest_break = age, (), 0
        else:
            self.breaks += ((self.paused, age),)
            self.longest_break = max(self.longest_break, length)
        self.paused, self.resumed = None, age
        self._move_window(age - patience)

    def time_to_go(self, age: int, hold: int) -> int:
        """The least time until it has gone on for most of a window of `hold`, and at the window's start."""
        self._move_window(age - hold)
        if age < self.start + hold:
            return self.start + hold - age
        if self.breaks and 2 * sum(end - start for start, end in self.breaks) >= hold:
            return self.breaks[0][0] + hold - age
        return 0

    def grace_left(self, age: int, patience: int) -> int:
        """For how much longer the present break may be just another of those that it has had."""
        # A kubelet sometimes skips a back-off, so that two runs of a container make one break.
        return (self.paused or 0) + min(3 * self.longest_break, patience) - age

    def _move_window(self, start: int) -> None:
        while self.breaks and self.breaks[0][0] <= start:
            self.start, self.breaks = self.breaks[0][1], self.breaks[1:]


class Timer(Struct, gc=False, omit_defaults=True):
    # When it began, by the wall clock.
    since: int
    attempt: int
    best_progress: int
    spell: Spell
    is_firing: bool = False
    # Whether it was firing when the present break began.
    has_fired: bool = False
    # When the rule stopped giving the signal, by the wall clock.
    stopped: int | None = None
    # The time in which the signal was an outage, and whether that has met `down_after`.
    outage: Spell | None = None
    is_down: bool = False
    # When its `occurrence` last changed.
    repeated: int = 0

    def restart(self, now: int, age: int) -> None:
        """Its hold starts again. It remembers how long its breaks can be."""
        self.since, self.is_firing, self.has_fired = now, False, False
        paused = None if self.stopped is None else age
        self.spell = Spell(age, paused=paused, longest_break=self.spell.longest_break, resumed=age)

    def note_outage(self, is_outage: bool, age: int, patience: int) -> None:
        if is_outage:
            self.outage = self.outage or Spell(age)
            self.outage.resume(age, patience)
        elif self.outage:
            self.outage.pause(age, patience)

    def advance_outage(self, age: int, down_after: int, patience: int) -> int:
        """Returns the time until that can change `is_down` again, or zero."""
        if not self.outage:
            return 0
        if self.outage.paused is None:
            left = 0 if self.is_down else self.outage.time_to_go(age, down_after)
            self.is_down = not left
        else:
            left = max(self.outage.grace_left(age, patience), 0) if self.is_down else 0
            self.is_down = bool(left)
        return left

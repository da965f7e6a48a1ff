"""What each state means for its colour. The dashboard and the terminal both colour by this table."""

from enum import Enum, auto


class Tone(Enum):
    WORKING = auto()
    BROKEN = auto()
    SHORT = auto()
    MISPLACED = auto()
    CHANGING = auto()
    NEUTRAL = auto()


TONES = {
    state: tone
    for tone, states in {
        Tone.WORKING: "ok ready complete closed live",
        Tone.BROKEN: "down missing critical error failing unable",
        Tone.SHORT: "degraded unready pending warning uncovered held stalled",
        Tone.MISPLACED: "misscheduled stale info",
        Tone.CHANGING: "updating progressing clearing past",
        Tone.NEUTRAL: "idle excluded muted pinned disabled unobserved unknown demo",
    }.items()
    for state in states.split()
}

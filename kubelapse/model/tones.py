"""What each state means for its colour. The dashboard and the terminal both colour by this table."""

from enum import Enum, auto


class Tone(Enum):
    WORKING = auto()
    BROKEN = auto()
    SHORT = auto()
    UNCOVERED = auto()
    MISPLACED = auto()
    CHANGING = auto()
    NEUTRAL = auto()


TONES = {
    state: tone
    for tone, states in {
        Tone.WORKING: "ok ready succeeded complete closed live",
        Tone.BROKEN: "down missing critical error failed failing unable",
        Tone.SHORT: "degraded late restarting unready pending warning held stalled",
        Tone.UNCOVERED: "uncovered",
        Tone.MISPLACED: "misscheduled stale info",
        Tone.CHANGING: "updating running terminating progressing waiting clearing past",
        Tone.NEUTRAL: "idle finished excluded muted pinned disabled unobserved unknown superseded "
        "suspended deleted demo",
    }.items()
    for state in states.split()
}

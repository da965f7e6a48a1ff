"""One meaning per colour, from the Okabe-Ito set, which colour-blind readers can tell apart."""

from kubelapse.analysis.health import State

WANTED = "rgba(140, 150, 165, 0.5)"
EXISTING = "#56b4e9"
READY = "#009e73"
AVAILABLE = "#0072b2"
UPDATED = "#cc79a7"
MISSCHEDULED = "#e69f00"
BROKEN = "#d55e00"
UNOBSERVED = "rgba(140, 150, 165, 0.22)"
MUTED = "#8c96a5"

STATES = {
    State.DOWN: BROKEN,
    State.DEGRADED: BROKEN,
    State.ERROR: BROKEN,
    State.UNOBSERVED: MUTED,
    State.UNCOVERED: BROKEN,
    State.STALE: MISSCHEDULED,
    State.MISSCHEDULED: MISSCHEDULED,
    State.UPDATING: UPDATED,
    State.IDLE: MUTED,
    State.OK: READY,
}

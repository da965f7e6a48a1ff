"""One meaning per colour, from the Okabe-Ito set, which colour-blind readers can tell apart.

Each word also has a glyph and a hatching, so that colour is never the only signal.
"""

from typing import NamedTuple

WORKING = "#009e73"
BROKEN = "#d55e00"
SHORT = "#e69f00"
MISPLACED = "#cc79a7"
CHANGING = "#0072b2"
EXISTING = "#56b4e9"
NEUTRAL = "#8c96a5"
WANTED = "rgba(140, 150, 165, 0.45)"
UNOBSERVED = "rgba(140, 150, 165, 0.22)"


class Look(NamedTuple):
    color: str
    glyph: str
    hatching: str = ""


LOOKS = {
    word: look
    for look, words in {
        Look(WORKING, "✓"): "ok ready complete closed live",
        Look(BROKEN, "✕", "x"): "down missing critical error failing unable",
        Look(SHORT, "▲", "/"): "degraded unready warning uncovered held stalled",
        Look(SHORT, "◔", "|"): "pending",
        Look(MISPLACED, "◆", "."): "misscheduled stale info",
        Look(CHANGING, "↻", "-"): "updating progressing clearing past",
        Look(NEUTRAL, "▶"): "demo",
        Look(NEUTRAL, "○"): "idle excluded muted pinned disabled",
        Look(NEUTRAL, "?", "\\"): "unobserved",
    }.items()
    for word in words.split()
}

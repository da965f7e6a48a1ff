"""One meaning for each colour, from the Okabe-Ito set, which colour-blind readers can tell apart.

Each state also has a glyph and a hatching, so that colour is never the only sign.
"""

from typing import NamedTuple

from kubelapse.model.tones import TONES, Tone

WORKING = "#009e73"
BROKEN = "#d55e00"
SHORT = "#e69f00"
# Not of that set, which has no more colours that show on both white and black.
UNCOVERED = "#7d54d1"
MISPLACED = "#cc79a7"
CHANGING = "#0072b2"
EXISTING = "#56b4e9"
NEUTRAL = "#8c96a5"
GRID = "rgba(140, 150, 165, 0.2)"
UNOBSERVED = "rgba(140, 150, 165, 0.22)"
VALUE_RANGE = "rgba(86, 180, 233, 0.13)"


class Look(NamedTuple):
    color: str
    glyph: str
    hatching: str = ""


_BY_TONE = {
    Tone.WORKING: Look(WORKING, "✓"),
    Tone.BROKEN: Look(BROKEN, "✕", "x"),
    Tone.SHORT: Look(SHORT, "▲", "/"),
    Tone.UNCOVERED: Look(UNCOVERED, "▽", "+"),
    Tone.MISPLACED: Look(MISPLACED, "◆", "."),
    Tone.CHANGING: Look(CHANGING, "↻", "-"),
    Tone.NEUTRAL: Look(NEUTRAL, "○"),
}
# States that must be told apart from others of their colour.
_OWN_SIGNS = {"pending": ("◔", "|"), "demo": ("▶", ""), "unknown": ("?", ""), "unobserved": ("?", "\\")}

LOOKS = {
    state: Look(_BY_TONE[tone].color, *_OWN_SIGNS[state]) if state in _OWN_SIGNS else _BY_TONE[tone]
    for state, tone in TONES.items()
}

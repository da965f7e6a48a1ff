"""How times and durations are printed and typed."""

from zoneinfo import ZoneInfo

import pytest

from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND, format_clock, format_duration, parse_time
from kubelapse.history.page_url import stamp
from tests.stage import START


def test_a_duration_keeps_its_second_unit():
    lengths = (18 * HOUR - MINUTE, 71 * HOUR, 2 * HOUR, 119 * SECOND, 999)
    assert list(map(format_duration, lengths)) == ["17 h 59 min", "2 d 23 h", "2 h", "1 min 59 s", "0 s"]


@pytest.mark.parametrize(
    "ago", [5 * MINUTE, 3 * DAY, 70 * DAY, 126 * DAY + 10 * HOUR + 30 * MINUTE, 400 * DAY]
)
def test_every_time_that_is_printed_can_be_typed(ago):
    # The fourth is in the hour that Berlin has twice.
    now, zone = START + 11 * HOUR, ZoneInfo("Europe/Berlin")
    assert parse_time(format_clock(now - ago, now, zone), now, zone) == now - ago


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("03:12", "2026-03-01T02:12:00Z"),
        ("3:12:05", "2026-03-01T02:12:05Z"),
        ("23:00", "2026-02-28T22:00:00Z"),
        ("dec 31 10:00", "2025-12-31T09:00:00Z"),
        ("03:12 Feb 27, 2026", "2026-02-27T02:12:00Z"),
        ("Feb 27 03:12:00 or earlier", "2026-02-27T02:12:00Z"),
        ("2026-02-27 03:12 UTC", "2026-02-27T03:12:00Z"),
        ("≥ 1 h 30 min ago", "2026-03-01T09:30:00Z"),
    ],
)
def test_short_times_are_completed(typed, meant):
    assert stamp(parse_time(typed, START + 11 * HOUR, ZoneInfo("Europe/Berlin"))) == meant

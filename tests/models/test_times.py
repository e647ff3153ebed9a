from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models import times


@pytest.mark.parametrize(
    ("text", "ns"),
    [
        ("1970-01-01T0:00:01,5Z", 1_500_000_000),
        ("1970-01-01T00:00:00.0000000019Z", 1),
        ("1970-01-01T08:00:00+08:00", 0),
        ("1970-01-01T00:00:00-99:99", (99 * 3600 + 99 * 60) * 10**9),
        ("0000-12-31T23:59:59Z", times.GO_ZERO_TIME_NS - 10**9),
    ],
)
def test_what_go_accepts_is_read_as_go_reads_it(text, ns):
    assert times.parse_ns(text) == ns


@pytest.mark.parametrize("text", ["2025-02-29T00:00:00Z", "2025-01-01T00:00:60Z", "2025-01-01T00:00:00z", "2025-01-01"])
def test_what_go_rejects_is_an_error(text):
    with pytest.raises(ValueError):
        times.parse_ns(text)


@given(st.integers(times.EARLIEST_MS, times.LATEST_MS))
def test_a_formatted_time_is_the_same_instant(ms):
    text = times.format_ms(ms)
    assert datetime.fromisoformat(text) == datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=ms)
    assert times.parse_ns(text) == ms * times.NS_PER_MS

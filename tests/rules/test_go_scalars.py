import math

import pytest

from streams.rules.go import scalars


@pytest.mark.parametrize(
    ("text", "value"),
    [("+2", 2), (".5", 0.5), ("2.", 2), ("1e-999", 0), ("1_0", 10), ("0x_1.8p1", 3), ("-INFINITY", -math.inf)],
)
def test_go_float_syntax_is_accepted(text, value):
    assert scalars.parse_float(text) == (value, True)


@pytest.mark.parametrize("text", ["", " 2", "2\n", "0x2", "0b1", "+NaN", "1__0", "_1", "1_.5", "\uff12", "\u0131nf"])
def test_bad_float_syntax_gives_zero_and_an_error(text):
    assert scalars.parse_float(text) == (0, False)


@pytest.mark.parametrize(("text", "value"), [("1e999", math.inf), ("-0x1p99999", -math.inf)])
def test_float_overflow_gives_an_infinity_and_an_error(text, value):
    assert scalars.parse_float(text) == (value, False)


@pytest.mark.parametrize(
    ("text", "value"),
    [("+007", 7), ("-2147483648", -(2**31)), ("2147483648", None), ("1_0", None), ("0" * 5000 + "1", 1), ("", None)],
    ids=lambda value: str(value)[:12],
)
def test_an_integer_must_fit_its_width(text, value):
    assert scalars.parse_int(text, 32) == value


@pytest.mark.parametrize(
    ("text", "ns"),
    [
        ("0", 0),
        ("-1h.5s", -3_600_500_000_000),
        ("5.ms", 5_000_000),
        ("1\u00b5s", 1000),
        ("1", None),
        ("2562048h", None),
    ],
)
def test_a_duration_needs_units_and_fits_int64(text, ns):
    assert scalars.parse_duration(text) == ns

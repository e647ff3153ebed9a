import pytest
from hypothesis import given
from hypothesis import strategies as st

from models import quantity


@pytest.mark.parametrize(
    ("text", "value", "milli_value"),
    [
        ("0.5", 1, 500),
        ("0.1m", 1, 1),
        ("0.0000000001", 1, 1),
        ("007k", 7000, 7_000_000),
        ("1E3", 1000, 1_000_000),
        ("1.G", 10**9, 10**12),
        ("1.1Ki", 1127, 1_126_400),
        ("1.5Gi", 1_610_612_736, 1_610_612_736_000),
        ("9007199254740993", 9_007_199_254_740_993, 9_007_199_254_740_993_000),
        ("+", 0, 0),
        (".Ki", 0, 0),
        ("e-9", 0, 0),
        ("1e4294967296", 1, 1000),
        ("-1.5", -2, -1500),
        ("-0.1m", -1, -1),
        ("-1.1Ki", -1125, -1_126_400),
        ("-0.0000000001", 1, 1),
        ("1E", 10**18, 0),
        ("10E", 0, 0),
        ("8Ei", 2**63 - 1, -1000),
        ("9223372036854775808", -(2**63), 0),
    ],
)
def test_a_quantity_has_gos_values_even_where_they_overflow(text, value, milli_value):
    assert quantity.parse(text)[1:] == (value, milli_value)


@pytest.mark.parametrize(("text", "value"), [("-10.5Gi", 7_172_454_922), ("10000000000G", -8_446_744_073_709_551_616)])
def test_wrapping_follows_go(text, value):
    assert quantity.parse(text).value == value


@pytest.mark.parametrize(
    "text", ["", "1K", "1ki", "1GB", "1e", "1e1.5", "1e3Ki", "1,5", "1_0", "--1", " 1", "1\n", "Pi", "e-10", "\uff11"]
)
def test_text_outside_the_grammar_is_refused(text):
    with pytest.raises(quantity.BadQuantity, match="is not a quantity"):
        quantity.parse(text)


@pytest.mark.parametrize("text", ["1e2000000000", "1e-1001", "9" * 1001, "1e" + "9" * 30])
def test_a_quantity_past_a_limit_is_refused_with_the_limit(text):
    with pytest.raises(quantity.BadQuantity, match="limit of 1000"):
        quantity.parse(text)


@given(st.text() | st.text("0123456789.+-eEmkMGi", max_size=30))
def test_any_text_gives_two_int64_or_a_named_refusal(text):
    try:
        parsed = quantity.parse(text)
    except quantity.BadQuantity as error:
        assert "quantity" in str(error)
    else:
        assert quantity.fits_int64(parsed.value) and quantity.fits_int64(parsed.milli_value)


@given(st.integers(0, 10**15))
def test_millis_are_exact_and_whole_units_round_up(millis):
    assert quantity.parse(f"{millis}m") == (millis * 10**6, (millis + 999) // 1000, millis)

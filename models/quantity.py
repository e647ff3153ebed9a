"""Kubernetes resource quantities, exact, with the overflows and rounding of apimachinery's Go code."""

import re
from functools import lru_cache
from typing import NamedTuple

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)
NANO = 10**9

# Upstream has no bounds; these keep the arithmetic quick.
MAX_DIGITS = 1000
MAX_EXPONENT = 1000

_GRAMMAR = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE]?)|[eE]([+-]?[0-9]+))")
_DECIMAL_POWERS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
# Suffix to its power of two, and the most digits that Go parses on its int64 path.
_BINARY_POWERS = {"Ki": (10, 11), "Mi": (20, 8), "Gi": (30, 5), "Ti": (40, 2), "Pi": (50, 0), "Ei": (60, 0)}
_WRAPPING_POWERS = (1, 2, 3, 6, 9)


class BadQuantity(ValueError):
    """Text that is no quantity, or is past a limit."""


def fits_int64(number: int) -> bool:
    return INT64_MIN <= number <= INT64_MAX


def wrap(number: int, bits: int = 64) -> int:
    """What a Go integer of that width keeps of the number."""
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


def divide_away_from_zero(number: int, divisor: int) -> int:
    return -(-number // divisor) if number >= 0 else number // divisor


class Quantity(NamedTuple):
    # The exact amount, in units of 10^-9.
    nanos: int
    # Go's Value() and MilliValue(), which are garbage where the amount does not fit.
    value: int
    milli_value: int


def _scale_short(digits: int, power: int) -> int:
    if power <= 0:
        return divide_away_from_zero(digits, 10**-power)
    product: int = digits * 10**power
    if fits_int64(product):
        return product
    return wrap(product) if power in _WRAPPING_POWERS else 0


def _short(digits: int, power: int) -> Quantity:
    return Quantity(digits * 10 ** (power + 9), _scale_short(digits, power), _scale_short(digits, power + 3))


def _scale_long(nanos: int, divisor: int) -> int:
    if nanos >= 0:
        return wrap(divide_away_from_zero(nanos, divisor))
    # Go takes its int64 shortcut for every negative amount, and then rounds it the wrong way.
    wrapped = wrap(nanos)
    whole, remainder = divmod(abs(wrapped), divisor)
    return (whole if wrapped >= 0 else -whole) + bool(remainder)


def _long(digits: int, power: int, *, capped: bool) -> Quantity:
    nanos = digits * 10 ** (power + 9) if power >= -9 else divide_away_from_zero(digits, 10 ** (-9 - power))
    if capped and abs(nanos) > INT64_MAX * NANO:
        cap = INT64_MAX if nanos > 0 else -INT64_MAX
        return Quantity(cap * NANO, cap, wrap(cap * 1000))
    return Quantity(nanos, _scale_long(nanos, NANO), _scale_long(nanos, NANO // 1000))


def _exponent(text: str) -> int:
    if not fits_int64(int(text)):
        raise BadQuantity(f"the exponent of a quantity is past the limit of {MAX_EXPONENT}")
    exponent = wrap(int(text), 32)
    if abs(exponent) > MAX_EXPONENT:
        raise BadQuantity(f"the exponent {exponent} of a quantity is past the limit of {MAX_EXPONENT}")
    return exponent


@lru_cache(maxsize=8192)
def parse(text: str) -> Quantity:
    if len(text) > MAX_DIGITS:
        raise BadQuantity(f"a quantity of {len(text)} characters is past the limit of {MAX_DIGITS} digits")
    match = _GRAMMAR.fullmatch(text) if text else None
    if not match:
        raise BadQuantity(f"{text[:60]!r} is not a quantity")
    sign, whole, fraction, suffix, exponent = match.groups("")
    significant = (whole.lstrip("0") or "0") + fraction
    digits, power = int(sign + significant), -len(fraction)
    binary = suffix in _BINARY_POWERS
    if binary:
        shift, most_digits = _BINARY_POWERS[suffix]
        digits <<= shift
        short = not fraction and len(significant) <= most_digits
    else:
        power += _exponent(exponent) if exponent else _DECIMAL_POWERS[suffix]
        short = len(significant) <= 18 and power >= -9
    if short:
        return _short(digits, power)
    if not whole and not fraction:
        raise BadQuantity(f"{text!r} is not a quantity")
    return _long(digits, power, capped=binary)

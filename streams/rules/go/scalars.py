"""Go's strconv.ParseBool, ParseInt and ParseFloat, and time.ParseDuration. None stands for Go's error."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False)

_INTEGER = re.compile(r"([+-]?)([0-9]+)")

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_HEX_DIGITS = r"[0-9a-f]+(?:_[0-9a-f]+)*"
_ANY_CASE = re.IGNORECASE | re.ASCII
_DECIMAL_FLOAT = re.compile(rf"[+-]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:e[+-]?{_DIGITS})?", _ANY_CASE)
_HEX_FLOAT = re.compile(
    rf"[+-]?0x(?:_?{_HEX_DIGITS}(?:\.(?:{_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[+-]?{_DIGITS}", _ANY_CASE
)
_NAMED_FLOAT = re.compile(r"[+-]?inf(?:inity)?|nan", _ANY_CASE)

_NANOSECONDS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_DURATION_PART = re.compile(rf"(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?({'|'.join(_NANOSECONDS)})")


def parse_bool(text: str) -> bool | None:
    return _BOOLEANS.get(text)


def parse_int(text: str, bits: int = 64) -> int | None:
    match = _INTEGER.fullmatch(text)
    if not match or len(digits := match[2].lstrip("0")) > 19:
        return None
    number = int(match[1] + (digits or "0"))
    return number if -(2 ** (bits - 1)) <= number < 2 ** (bits - 1) else None


class ParsedFloat(NamedTuple):
    # Go returns a value beside its error: 0 for bad syntax, an infinity for overflow.
    value: float
    ok: bool


def parse_float(text: str) -> ParsedFloat:
    if _NAMED_FLOAT.fullmatch(text):
        return ParsedFloat(float(text), True)
    if _DECIMAL_FLOAT.fullmatch(text):
        value = float(text)
    elif _HEX_FLOAT.fullmatch(text):
        try:
            value = float.fromhex(text.replace("_", ""))
        except OverflowError:
            value = -math.inf if text.startswith("-") else math.inf
    else:
        return ParsedFloat(0.0, False)
    return ParsedFloat(value, math.isfinite(value))


def parse_duration(text: str) -> int | None:
    """Nanoseconds."""
    negative = text.startswith("-")
    body = text[1:] if text.startswith(("+", "-")) else text
    if body == "0":
        return 0
    total = position = 0
    while match := _DURATION_PART.match(body, position):
        whole, fraction, unit = match.groups("")
        if len(whole := whole.lstrip("0")) > 19:
            return None
        total += int(Fraction(f"0{whole}.{fraction[:30]}0") * _NANOSECONDS[unit])
        position = match.end()
    if not body or position < len(body) or total >= 2**63 + negative:
        return None
    return -total if negative else total

"""The small pieces that explanations and `_json` columns are made of."""

from collections.abc import Iterable

import orjson
from xxhash import xxh3_128_hexdigest

LONGEST_NAME = 512
_LONGEST_QUOTE = 120
_BYTE_UNITS = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))


def json_text(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def codes(warnings: Iterable[str]) -> str:
    return json_text(sorted(set(warnings)))


def quote(text: str) -> str:
    """Users' text in quotes, on one line, and cut short if it is long."""
    return orjson.dumps(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…").decode()


def shortened(name: str) -> str:
    """A name that many rows repeat. A long one is cut, and made unique again by a digest."""
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[: LONGEST_NAME - 33]}~{xxh3_128_hexdigest(name.encode())}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def amount(resource: str, number: int) -> str:
    """Millicores or bytes, for a person."""
    if abs(number) >= 2**64:
        return "an amount beyond 64 bits"
    if resource == "cpu":
        return f"{number} millicores"
    for unit, size in _BYTE_UNITS:
        if number >= size:
            return f"{number / size:.5g} {unit}"
    return f"{number} bytes"

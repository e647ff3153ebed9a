"""Go's json.Unmarshal into typed values.

A type here is a function of a JSON value and of what the target held before, because Go decodes a duplicate key
over the earlier result. None is a target that nothing has set: Go's zero value.
"""

from collections.abc import Callable
from typing import Any

from models import quantity as quantities
from models import times
from streams.rules.go import scalars
from streams.rules.go.json_syntax import Array, JsonError, Number, Object, String, Value, parse
from streams.rules.wording import quote

GoType = Callable[[Value, Any], Any]


def unmarshal(text: str, go_type: GoType) -> Any:
    return go_type(parse(text), None)


def _mismatch(value: Value, wanted: str) -> JsonError:
    if isinstance(value, String):
        found = f"the string {quote(value.text)}"
    elif isinstance(value, Number):
        found = f"the number {value.raw[:40]}"
    else:
        found = "an object" if isinstance(value, Object) else "a list" if isinstance(value, Array) else "a boolean"
    return JsonError(f"it has {found} where {wanted} belongs")


def string(value: Value, previous: Any) -> Any:
    if value is None:
        return previous
    if not isinstance(value, String):
        raise _mismatch(value, "a string")
    return value.text


def integer(bits: int) -> GoType:
    def decode(value: Value, previous: Any) -> Any:
        if value is None:
            return previous
        number = scalars.parse_int(value.raw, bits) if isinstance(value, Number) else None
        if number is None:
            raise _mismatch(value, f"a {bits}-bit integer")
        return number

    return decode


def quantity(value: Value, previous: Any) -> str:
    """The quantity's text. Go hands the token to the parser without decoding its escapes."""
    if value is None:
        return "0"
    if not isinstance(value, String | Number):
        raise _mismatch(value, "a quantity")
    try:
        quantities.parse(value.raw.strip())
    except quantities.BadQuantity as error:
        raise JsonError(str(error)) from error
    return value.raw.strip()


def time(value: Value, previous: Any) -> int | None:
    """Nanoseconds since 1970. Unlike a string, a time is cleared by null."""
    if value is None:
        return None
    try:
        return times.parse_ns(string(value, None))
    except ValueError as error:
        raise _mismatch(value, "an RFC 3339 time") from error


def list_of(item_type: GoType) -> GoType:
    def decode(value: Value, previous: Any) -> Any:
        if value is None:
            return None
        if not isinstance(value, Array):
            raise _mismatch(value, "a list")
        earlier = iter(previous or ())
        return [item_type(item, next(earlier, None)) for item in value.items]

    return decode


def map_of(value_type: GoType) -> GoType:
    def decode(value: Value, previous: Any) -> Any:
        if value is None:
            return None
        if not isinstance(value, Object):
            raise _mismatch(value, "an object")
        entries = {} if previous is None else previous
        entries.update((key, value_type(member, None)) for key, member in value.members)
        return entries

    return decode


def struct(**field_types: GoType) -> GoType:
    by_folded_name = {name.lower(): name for name in field_types}

    def decode(value: Value, previous: Any) -> Any:
        fields = {} if previous is None else previous
        if value is None:
            return fields
        if not isinstance(value, Object):
            raise _mismatch(value, "an object")
        for key, member in value.members:
            # Go folds the long s to s; lower() already takes the Kelvin sign to k.
            if name := by_folded_name.get(key.lower().replace("\u017f", "s")):
                fields[name] = field_types[name](member, fields.get(name))
        return fields

    return decode

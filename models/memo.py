"""A cache for results that many objects share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_MOST_ENTRIES = 4096
_LARGEST_KEY = 2048

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


def length_of_texts(key: tuple[object, ...]) -> int:
    return sum(len(part) for part in key if isinstance(part, str))


class Memo(dict[_Key, _Value]):
    """`memo[key]` is `read(key)`. Unlike `lru_cache` it bounds the bytes that it holds, and a hit is one look-up."""

    def __init__(self, read: Callable[[_Key], _Value], size: Callable[[Any], int] = len) -> None:
        self._read = read
        self._size = size
        # Of large keys only the last is held, since several callers tend to ask for one in a row.
        self._large: list[_Key] = []

    def __missing__(self, key: _Key) -> _Value:
        value = self._read(key)
        if self._size(key) > _LARGEST_KEY:
            if self._large:
                self.pop(self._large.pop(), None)
            self._large.append(key)
        elif len(self) >= _MOST_ENTRIES:
            self.clear()
        self[key] = value
        return value

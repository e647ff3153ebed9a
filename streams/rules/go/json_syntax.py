"""Strict JSON as Go's scanner takes it, keeping what Python's parsers lose: duplicate keys and each token's text.

It uses no recursion, so the answer for deep nesting does not depend on the caller's stack.
"""

import json
import re
from typing import NamedTuple

MAX_DEPTH = 10_000

_TOKEN = re.compile(
    r'[ \t\r\n]*+(?:"((?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+)"'
    r"|(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)"
    r"|(true|false|null|[\[\]{}:,]|\Z))"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_LITERALS = {"true": True, "false": False, "null": None}


class JsonError(ValueError):
    """Go would return an error for this text."""


class String(NamedTuple):
    # Between the quotes, with escapes as typed.
    raw: str

    @property
    def text(self) -> str:
        return _SURROGATE.sub("\ufffd", json.loads(f'"{self.raw}"')) if "\\" in self.raw else self.raw


class Number(NamedTuple):
    raw: str


class Object(NamedTuple):
    members: "list[tuple[str, Value]]"


class Array(NamedTuple):
    items: "list[Value]"


Value = String | Number | Object | Array | bool | None


class _Tokens:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def take(self) -> String | Number | str:
        """A string, a number, a literal or punctuation; empty at the end."""
        match = _TOKEN.match(self._text, self._position)
        if not match:
            raise self.unexpected()
        self._position = match.end()
        string, number, other = match.groups()
        if string is not None:
            return String(string)
        return Number(number) if number else other

    def unexpected(self) -> JsonError:
        return JsonError(f"it is not valid JSON near character {self._position + 1}")


def parse(text: str) -> Value:
    tokens = _Tokens(text)
    root = Array([])
    open_values: list[Object | Array] = [root]
    token = tokens.take()
    while True:
        parent, key = open_values[-1], ""
        if isinstance(parent, Object):
            if not isinstance(token, String) or tokens.take() != ":":
                raise tokens.unexpected()
            key, token = token.text, tokens.take()
        value = _start_value(token, tokens)
        if isinstance(parent, Object):
            parent.members.append((key, value))
        else:
            parent.items.append(value)
        token = tokens.take()
        if isinstance(value, Object | Array):
            if len(open_values) > MAX_DEPTH:
                raise JsonError(f"it is nested over {MAX_DEPTH} deep")
            open_values.append(value)
            if token != _closer(value):
                continue
        while len(open_values) > 1 and token == _closer(open_values[-1]):
            open_values.pop()
            token = tokens.take()
        if token != ("" if len(open_values) == 1 else ","):
            raise tokens.unexpected()
        if not token:
            return root.items[0]
        token = tokens.take()


def _closer(value: Object | Array) -> str:
    return "}" if isinstance(value, Object) else "]"


def _start_value(token: String | Number | str, tokens: _Tokens) -> Value:
    if not isinstance(token, str):
        return token
    if token == "{":
        return Object([])
    if token == "[":
        return Array([])
    if token not in _LITERALS:
        raise tokens.unexpected()
    return _LITERALS[token]

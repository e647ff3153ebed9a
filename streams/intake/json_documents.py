"""Cutting a file's lines into JSON documents: one a line, or spread over many as kubectl prints them.

A broken document ends where the next one starts at its margin, so that it costs nothing but itself.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

import msgspec

from streams.intake import limits

# A string cut off by the end of its line is taken out too.
_STRING = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"?')
_decode_values = msgspec.json.Decoder(msgspec.Raw).decode_lines


def _depth(text: bytes | bytearray) -> int:
    bare = _STRING.sub(b"", text)
    return bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")


class _OpenDocument:
    def __init__(self, number: int, line: bytes) -> None:
        self._number = number
        self._text = bytearray(line)
        self._margin = len(line) - len(line.lstrip())
        self._depth = 0
        self._counted = 0
        self._last = line

    def is_ended_by(self, line: bytes) -> bool:
        """Whether an object starts here, at a place where JSON allows no value."""
        return line.startswith(b"{", self._margin) and not self._last.rstrip().endswith((b"[", b",", b":"))

    def add(self, line: bytes) -> bool:
        """True if that closes the document. Indented lines are not looked into until one at the margin comes."""
        self._text += line
        if len(self._text) > limits.DOCUMENT_BYTES:
            raise limits.too_large(f"the document that starts on line {self._number}", limits.DOCUMENT_BYTES)
        if line.isspace():
            return False
        self._last = line
        if line[: self._margin + 1].isspace():
            return False
        if len(self._text) - self._counted > limits.MIB and _is_json(self._text):
            return True
        self._depth += _depth(self._text[self._counted :])
        self._counted = len(self._text)
        return self._depth <= 0

    def finish(self) -> Iterator[tuple[int, bytes]]:
        text = bytes(self._text)
        self._text.clear()
        if _is_json(text):
            yield self._number, text
            return
        # It began with a cut-off line, and has swallowed the whole ones that follow.
        number = self._number
        for piece in re.split(rb"(?<=\n)(?=[ \t]{%d}\{)" % self._margin, text):
            first, _, rest = piece.partition(b"\n")
            if rest.strip() and _is_json(first):
                yield from ((number, first), (number + 1, rest))
            else:
                yield number, piece
            number += piece.count(b"\n")


def _is_json(text: bytes | bytearray) -> bool:
    try:
        _decode_values(text)
    except RecursionError:
        # The decoder will name the limit.
        return True
    except ValueError:
        return False
    return True


def documents(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each document with the number of its first line. It may be malformed. Raises `BadEntry` past the size limit."""
    pending = None
    for number, line in enumerate(lines, 1):
        if pending:
            if not pending.is_ended_by(line):
                if pending.add(line):
                    yield from pending.finish()
                    pending = None
                continue
            yield from pending.finish()
            pending = None
        if line.endswith((b"}\n", b"}\r\n")):
            yield number, line
            continue
        # Files that were joined keep their marks.
        line = line.removeprefix(codecs.BOM_UTF8)
        if line.lstrip().startswith((b"{", b"[")) and not _is_json(line):
            pending = _OpenDocument(number, line)
        elif line.strip():
            yield number, line
    if pending:
        yield from pending.finish()

"""Keeping one entry that is nested too deeply from costing its whole batch: the JSON decoder would refuse both."""

import re
import secrets

from streams.intake import limits

# The API server takes no more, so this is no real batch and need not be scanned to its end.
_HOPELESS_DEPTH = 10_000
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


class DeepParts:
    """`data` has a marker string in place of each value past the nesting limit."""

    def __init__(self, original: bytes) -> None:
        self.marker = secrets.token_hex(16).encode()
        self._parts: list[bytes] = []
        pieces = []
        depth = start = copied = 0
        for token in _TOKEN.finditer(original):
            if token[1]:
                depth += 1
                if depth == limits.NESTING + 1:
                    start = token.start()
                elif depth > _HOPELESS_DEPTH:
                    raise limits.too_deep()
            elif token[2]:
                depth -= 1
                if depth == limits.NESTING:
                    pieces += [original[copied:start], b'"%s%d"' % (self.marker, len(self._parts))]
                    self._parts.append(original[start : token.end()])
                    copied = token.end()
        if depth > limits.NESTING or not self._parts:
            raise limits.too_deep()
        self.data = b"".join([*pieces, original[copied:]])

    def restored(self, entry: bytes) -> bytes:
        return re.sub(rb'"%s(\d+)"' % self.marker, lambda found: self._parts[int(found[1])], entry)

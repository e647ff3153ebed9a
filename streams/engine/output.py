"""Turns a row into the bytes that are published."""

from hashlib import sha256

import msgspec

from models.decisions.base import SCHEMA_VERSION, Cause, Decision, Heading, Kind, Op, Row
from models.times import format_ms
from streams.engine.tables import Moment

# Half of what a Kafka record may hold, which leaves room for any key, heading and headers.
MAX_ROW_BYTES = 4 * 1024 * 1024
MAX_COLUMN_BYTES = 64 * 1024

# Namespace, name and uid.
Identity = tuple[str | None, str, str | None]

_encode = msgspec.json.Encoder().encode


class Trigger:
    """The fact that is being applied, as its rows describe it."""

    __slots__ = ("_encoded", "_moment", "kind", "name", "source", "user", "version")

    def __init__(self, kind: str, name: str | None, version: int | None, source: object, user: str | None) -> None:
        self.kind = kind
        self.name = name
        self.version = None if version is None else str(version)
        self.source = None if source is None else str(source)
        self.user = user
        self._moment: Moment | None = None
        self._encoded: tuple[str | None, bytes] | None = None

    def at(self, moment: Moment | None) -> tuple[str | None, bytes]:
        """The event time, and the cause columns as the inside of a JSON object."""
        if self._encoded is None or moment != self._moment:
            time, clock = (format_ms(moment[0]), moment[1]) if moment else (None, None)
            cause = Cause(time, clock, self.kind, self.name, self.version, self.source, self.user)
            self._moment, self._encoded = moment, (time, _encode(cause)[1:-1])
        return self._encoded


def escaped(part: str) -> str:
    """A part of a subject that may hold a slash. A long one is cut, and made unique again by a digest."""
    if len(part) > 512:
        part = f"{part[:512]}~{sha256(part.encode()).hexdigest()[:32]}"
    return part.replace("%", "%25").replace("/", "%2F")


def fitted(row: Row) -> Row:
    """The row, less whatever would keep it out of a Kafka record."""
    if len(_encode(row)) <= MAX_ROW_BYTES:
        return row
    columns = msgspec.structs.asdict(row)
    too_large = [name for name, value in columns.items() if len(_encode(value)) > MAX_COLUMN_BYTES]
    return msgspec.structs.replace(row, **dict.fromkeys(too_large), error="value_too_large")


def decision(
    kind: Kind,
    cluster: str,
    identity: Identity,
    subject: str,
    op: Op,
    seq: int,
    policy_id: str,
    cause: tuple[str | None, bytes],
    row: Row,
) -> Decision:
    heading = _encode(Heading(kind.name, SCHEMA_VERSION, subject, cluster, *identity, op, seq, policy_id))
    own = _encode(row)
    if len(own) > MAX_ROW_BYTES:
        row = fitted(row)
        own = _encode(row)
    row_id = sha256(heading + own).hexdigest()[:32]
    value = b'{"id":"%b",%b,%b,%b' % (row_id.encode(), heading[1:-1], cause[1], own[1:])
    return Decision(kind.name, subject, row_id, cause[0], row.error, value)

"""The state of one journal partition, and its form in the changelogs.

Beside the engine's entries, whose keys are JSON arrays, the changelogs hold two of the worker's own: the journal
position, and in every table a seal. The seal comes before all else, so a table that was deleted, emptied or cut
short has lost it.
"""

from collections.abc import Iterable, Iterator

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from models.errors import UserError
from streams.engine.engine import Engine
from streams.engine.tables import COUNTERS, TABLES
from streams.kafka.names import Names
from streams.worker.producing import Record

FORMAT = 1
SEAL = b"seal"
POSITION = b"position"


class HalfAState(UserError):
    """The changelogs lack part of what the published rows were decided from. Going on would repeat or alter rows."""

    def __init__(self, partition: int, evidence: str) -> None:
        super().__init__(
            f"the state of journal partition {partition} is incomplete ({evidence}): "
            "stop all workers and run `kubeverdict rebuild`"
        )


class _Entry(msgspec.Struct, omit_defaults=True):
    format: int
    position: int = 0


class PartitionState:
    def __init__(self, names: Names, partition: int) -> None:
        self.partition = partition
        self.engine = Engine(stored=True)
        # The offset of the next journal record to decide.
        self.position = 0
        self.changelogs = {table: TopicPartition(names.changelog(table), partition) for table in TABLES}
        self._sealed: set[str] = set()
        self.is_blank = True

    def load(self, table: str, records: Iterable[ConsumerRecord[bytes, bytes]]) -> None:
        load = self.engine.load
        for record in records:
            self.is_blank = False
            key = record.key
            if key == SEAL:
                self._read_entry(table, record.value)
                self._sealed.add(table)
            elif key == POSITION:
                self.position = self._read_entry(table, record.value).position
            else:
                try:
                    load(table, key or b"", record.value)
                except (ValueError, TypeError, msgspec.DecodeError) as error:
                    raise self._foreign_record(table) from error

    def _foreign_record(self, table: str) -> HalfAState:
        return HalfAState(self.partition, f"{self.changelogs[table].topic} holds a record that no worker wrote")

    def _read_entry(self, table: str, value: bytes | None) -> _Entry:
        topic = self.changelogs[table].topic
        try:
            entry = msgspec.json.decode(value or b"", type=_Entry)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._foreign_record(table) from error
        if entry.format != FORMAT:
            raise UserError(f"{topic} holds format {entry.format} and this release reads {FORMAT}: upgrade")
        return entry

    def finish_loading(self, published_up_to: int) -> None:
        """Refuses tables that are not whole, or that stop short of the rows that are published."""
        lost = [changelog.topic for table, changelog in self.changelogs.items() if table not in self._sealed]
        if lost and not self.is_blank:
            raise HalfAState(self.partition, f"records are missing from {', '.join(lost)}")
        if self.position < published_up_to:
            raise HalfAState(
                self.partition,
                f"rows are published up to offset {published_up_to}, and the changelogs reach {self.position}",
            )
        self.engine.finish_loading()

    def take_changes(self) -> Iterator[Record]:
        """The changelog records for all that has happened up to this call, however late they are read."""
        changes: list[tuple[str, bytes, bytes | None]] = [
            (table, SEAL, msgspec.json.encode(_Entry(FORMAT))) for table in TABLES if table not in self._sealed
        ]
        self._sealed = set(TABLES)
        changes += self.engine.take_changes()
        changes.append((COUNTERS, POSITION, msgspec.json.encode(_Entry(FORMAT, self.position))))
        changelogs = self.changelogs
        return ((changelogs[table], key, value, []) for table, key, value in changes)

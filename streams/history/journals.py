"""The journal on Kafka, alone or after an archive of its start. Reading joins no group and writes nothing."""

import hashlib
from collections.abc import Iterator

from kafka import TopicPartition

from models.errors import UserError
from streams.history.archive_format import Archive, JournalRecord
from streams.kafka.reading import Reader
from streams.kafka.settings import KafkaSettings


class KafkaJournal:
    """Up to where it ended when this was made."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.topic = settings.names.journal
        with Reader(settings, [self.topic]) as reader:
            self.starts = [span.start for span in reader.spans.values()]
            self.ends = [span.end for span in reader.spans.values()]
        self._settings = settings

    def records(self, partition: int, start: int = 0, end: int | None = None) -> Iterator[JournalRecord]:
        end = self.ends[partition] if end is None else end
        if max(start, self.starts[partition]) >= end:
            return
        key = TopicPartition(self.topic, partition)
        with Reader(self._settings, [self.topic], partition=partition, offsets={key: start}, ends={key: end}) as reader:
            for record in reader:
                yield JournalRecord(record.offset, record.timestamp, record.value or b"")

    def check_continues(self, archive: Archive) -> None:
        """Joining two histories would give rows that never were."""
        if fault := self._why_unrelated(archive):
            raise UserError(f"{archive.path} is an archive of another journal: {fault}; check --broker and --prefix")

    def _why_unrelated(self, archive: Archive) -> str | None:
        manifest = archive.manifest
        if manifest.topic != self.topic:
            return f"it holds {manifest.topic!r}, not {self.topic!r}"
        if len(manifest.partitions) != len(self.ends):
            return f"it has {len(manifest.partitions)} partitions, and {self.topic} has {len(self.ends)}"
        for partition, extent in enumerate(manifest.partitions):
            if extent.end > self.ends[partition]:
                return f"it goes on past the end of partition {partition}"
            for record in self.records(partition, max(extent.end - 1, 0), extent.end):
                if fingerprint(record) != extent.last_sha256:
                    return f"partition {partition} has another record at offset {record.offset}"
        return None


class ContinuedJournal:
    """An archive, and then what Kafka has gained since."""

    def __init__(self, archive: Archive, live: KafkaJournal) -> None:
        live.check_continues(archive)
        self.ends = live.ends
        self._archive = archive
        self._live = live

    def records(self, partition: int) -> Iterator[JournalRecord]:
        yield from self._archive.records(partition)
        yield from self._live.records(partition, self._archive.ends[partition])


def fingerprint(record: JournalRecord) -> str:
    return hashlib.sha256(record.value).hexdigest()

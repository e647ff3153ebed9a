"""kubeverdict on the benchmark's broker, under a prefix of its own, with every setting at its default."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks import topics
from benchmarks.processes import Process
from models.decisions import KINDS
from streams.engine.tables import TABLES
from streams.kafka.clients import open_admin
from streams.kafka.progress import committed_offsets
from streams.kafka.reading import spans
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import ensure_topics
from tests.support.broker import Broker, free_port
from tests.support.paths import KUBEVERDICT


class Deployment:
    def __init__(self, broker: Broker, prefix: str, logs: Path):
        self.address = broker.address
        self.prefix = prefix
        self._data = broker.log_dir
        self._log = logs / f"{prefix}.log"
        self._settings = KafkaSettings.model_construct(broker=broker.address, prefix=prefix)
        self.names = self._settings.names
        self.decisions = [self.names.decisions(kind) for kind in KINDS]
        self.changelogs = [self.names.changelog(table) for table in TABLES]
        ensure_topics(self._settings, TABLES)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        topics.delete(self.address, self.prefix)

    def command(self, name: str, *options: str) -> list:
        return [KUBEVERDICT, name, "--broker", self.address, "--prefix", self.prefix, *options]

    def worker(self) -> Process:
        return Process(self.command("worker", "--listen", f"127.0.0.1:{free_port()}"), self._log)

    def load(self, records: Iterable[topics.Record]) -> None:
        topics.load(self.address, self.names.events, records)

    def await_decided(self, worker: Process, rows: int = 0) -> float:
        """Waits until all input is decided, and gives the moment at which the last row could be read."""
        return topics.watch_commits(self.address, self.decisions, worker, lambda end: end >= rows and self._idle())[-1]

    def _idle(self) -> bool:
        names = self.names
        with open_admin(self._settings) as admin:
            # Input first: once it is committed, the journal's end is final.
            for topic, group in ((names.events, names.worker_group), (names.journal, names.position_group)):
                done = committed_offsets(admin, group)
                if any(done.get(partition, 0) < span.end for partition, span in spans(admin, [topic]).items()):
                    return False
        return True

    def bytes_on_disk(self, *names: str) -> int:
        """Of the log segments. The indexes beside them are sparse files of a fixed size."""
        return sum(log.stat().st_size for name in names for log in self._data.glob(f"{name}-[0-9]*/*.log"))

"""kubeverdict on the benchmark's broker, under a prefix of its own."""

from collections.abc import Iterable

from benchmarks import topics
from models.decisions import KINDS
from streams.engine.tables import TABLES
from streams.kafka.clients import open_admin
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import ensure_topics
from tests.support.broker import Broker
from tests.support.paths import KUBEVERDICT
from tests.support.workers import Worker, lag


class Deployment:
    def __init__(self, broker: Broker, prefix: str):
        self.address = broker.address
        self.prefix = prefix
        self._data = broker.log_dir
        self._settings = KafkaSettings(broker=broker.address, prefix=prefix)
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

    def worker(self, **settings) -> Worker:
        return Worker(self._settings, **settings)

    def load(self, records: Iterable[topics.Record]) -> None:
        topics.load(self.address, self.names.events, records)

    def await_decided(self, worker: Worker, rows: int = 0) -> float:
        """Waits until all input is decided, and gives the moment at which the last row could be read."""
        return topics.watch_commits(self.address, self.decisions, worker, lambda end: end >= rows and self._idle())[-1]

    def _idle(self) -> bool:
        with open_admin(self._settings) as admin:
            return lag(self._settings, admin) == 0

    def bytes_on_disk(self, *names: str) -> int:
        """Of the log segments. The indexes beside them are sparse files of a fixed size."""
        return sum(log.stat().st_size for name in names for log in self._data.glob(f"{name}-[0-9]*/*.log"))

"""Filling and watching topics, cheaply: the benchmark shares its cores with what it times."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from kafka import KafkaAdminClient

from benchmarks.processes import PATIENCE_SECONDS, Peer
from tests.support.workers import Worker

_POLL_SECONDS = 0.02
_QUIET_SECONDS = 0.5
_BATCH_BYTES = 512 << 10


class _Metadata(msgspec.Struct):
    namespace: str = ""
    name: str = ""


class _Object(msgspec.Struct):
    kind: str
    metadata: _Metadata


class _Event(msgspec.Struct):
    object: _Object


_decode = msgspec.json.Decoder(_Event).decode

Record = tuple[bytes, bytes]


def keyed(events: Iterable[bytes]) -> Iterator[Record]:
    """Keyed by object, so that a peer can keep its state by key without repartitioning."""
    for event in events:
        item = _decode(event).object
        yield f"{item.kind}/{item.metadata.namespace}/{item.metadata.name}".encode(), event


def create(broker: str, *topics: str) -> None:
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1} for topic in topics})
        admin.wait_for_topics(list(topics))


def delete(broker: str, prefix: str) -> None:
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        admin.delete_topics([topic for topic in admin.list_topics() if topic.startswith(prefix)])


def load(broker: str, topic: str, records: Iterable[Record], compression: str | None = None) -> None:
    """Appends to partition 0, because one cluster's events have one order."""

    async def send() -> None:
        options = {"max_batch_size": _BATCH_BYTES, "compression_type": compression, "enable_idempotence": True}
        async with AIOKafkaProducer(bootstrap_servers=broker, **options) as producer:
            batch, sent = producer.create_batch(), []
            for key, value in records:
                while batch.append(key=key, value=value, timestamp=None) is None:
                    sent.append(await producer.send_batch(batch, topic, partition=0))
                    batch = producer.create_batch()
            if batch.record_count():
                sent.append(await producer.send_batch(batch, topic, partition=0))
            await asyncio.gather(*sent)

    asyncio.run(send())


@contextlib.asynccontextmanager
async def committed_reader(broker: str, topics: Sequence[str]) -> AsyncIterator[AIOKafkaConsumer]:
    """Of topics with one partition, from their start."""
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest", "check_crcs": False}
    # A long poll that left out a partition would hold back its rows.
    async with AIOKafkaConsumer(bootstrap_servers=broker, fetch_max_wait_ms=10, **options) as consumer:
        consumer.assign([TopicPartition(topic, 0) for topic in topics])
        yield consumer


def read(broker: str, topics: Sequence[str]) -> list[bytes]:
    """Every committed value."""

    async def fetch() -> list[bytes]:
        values = []
        async with asyncio.timeout(PATIENCE_SECONDS), committed_reader(broker, topics) as consumer:
            ends = await consumer.end_offsets(list(consumer.assignment()))
            while any([await consumer.position(partition) < end for partition, end in ends.items()]):
                for records in (await consumer.getmany(timeout_ms=100)).values():
                    values += (record.value for record in records)
        return values

    return asyncio.run(fetch())


def committed_end(broker: str, topics: Sequence[str]) -> int:
    """The sum of the offsets up to which a read-committed consumer may read. Commit markers count."""

    async def ask() -> int:
        async with committed_reader(broker, topics) as consumer:
            return sum((await consumer.end_offsets(list(consumer.assignment()))).values())

    return asyncio.run(ask())


def watch_commits(
    broker: str, topics: Sequence[str], writer: Worker | Peer, done: Callable[[int], bool]
) -> list[float]:
    """The moments at which `committed_end` was seen to move, until `done` accepts it.

    `done` is asked only while the topics are quiet, so that it may do real work without slowing the writer.
    """

    async def watch() -> list[float]:
        moments, end, asked_at = [], None, 0.0
        async with AIOKafkaConsumer(bootstrap_servers=broker, isolation_level="read_committed") as consumer:
            # Unassigned, so that it fetches no record.
            partitions = [TopicPartition(topic, 0) for topic in topics]
            while True:
                previous, end = end, sum((await consumer.end_offsets(partitions)).values())
                now = time.perf_counter()
                if end != previous:
                    moments.append(now)
                elif now - max(moments[-1], asked_at) > _QUIET_SECONDS:
                    if await asyncio.to_thread(done, end):
                        return moments
                    asked_at = time.perf_counter()
                    writer.assert_running()
                    if now - moments[-1] > PATIENCE_SECONDS:
                        raise TimeoutError(f"nothing reached {topics[0]} for {PATIENCE_SECONDS} s")
                await asyncio.sleep(_POLL_SECONDS)

    return asyncio.run(watch())

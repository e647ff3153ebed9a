"""The journal topic: which partition a cluster lives in, and appending and reading facts.

It is written without transactions, so its offsets have no gaps. Records are keyed by cluster name.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence

from kafka.partitioner.default import murmur2

from models.facts import Fact, Forget, PolicyChange
from models.journal import pack, unpack
from streams.kafka.publishing import Publisher
from streams.kafka.reading import Reader
from streams.kafka.settings import KafkaSettings

# Marks a record that holds a PolicyChange, so that a search need not decode the others.
_POLICY_HEADER = ("kubeverdict.policy", b"1")


@functools.lru_cache(maxsize=4096)
def partition_of(cluster: str, partitions: int) -> int:
    """Kafka's own default for the key. It can never change: a cluster's state lives in its partition."""
    return int(murmur2(cluster.encode()) & 0x7FFFFFFF) % partitions


def append(publisher: Publisher, settings: KafkaSettings, partitions: int, cluster: str, facts: Iterable[Fact]) -> None:
    for record in pack(facts):
        publisher.send(
            settings.names.journal, record, key=cluster.encode(), partition=partition_of(cluster, partitions)
        )


def append_forget(settings: KafkaSettings, partitions: int, cluster: str) -> None:
    with Publisher(settings) as publisher:
        append(publisher, settings, partitions, cluster, [Forget(cluster=cluster)])


def append_policy(publisher: Publisher, settings: KafkaSettings, partition: int, change: PolicyChange) -> None:
    """One step of `policies.apply_policy`, which is the way to change the policy."""
    for record in pack([change]):
        publisher.send(settings.names.journal, record, headers=[_POLICY_HEADER], partition=partition)


def read_facts(reader: Reader) -> Iterator[tuple[int, int, Sequence[Fact]]]:
    """Partition, offset and facts of each record, from such as `Reader(settings, [journal], partition=3)`."""
    for record in reader:
        yield record.partition, record.offset, unpack(record.value or b"")


def read_policies(reader: Reader) -> Iterator[tuple[int, int, PolicyChange]]:
    """Partition, offset and content of each policy record."""
    for record in reader:
        if _POLICY_HEADER in record.headers:
            for fact in unpack(record.value):
                if isinstance(fact, PolicyChange):
                    yield record.partition, record.offset, fact

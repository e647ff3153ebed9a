"""How a deployment stands, from Kafka alone: it asks no worker, and writes nothing."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping

from kafka import TopicPartition

from streams.kafka.catalog import read_catalog
from streams.kafka.clients import open_admin, patiently
from streams.kafka.dead_letter_queue import count_waiting
from streams.kafka.policies import PolicyInForce, policy_in_force
from streams.kafka.progress import committed_offsets
from streams.kafka.reading import Expired, MissingTopic, Reader, Span, no_such_topic, spans
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import topic_faults, wanted_topics

# Reads one record of the counters' changelog: a cluster and when it was last heard from, or None.
HeardAt = Callable[[bytes, bytes | None], tuple[str, int] | None]


@dataclasses.dataclass(frozen=True)
class TopicStatus:
    name: str
    partitions: int
    # Records and commit markers, those that compaction has removed among them.
    offsets: int
    start_expired: bool
    # Offsets that the workers have yet to read; None for a topic that they do not read.
    lag: int | None


@dataclasses.dataclass(frozen=True)
class Status:
    workers: int
    input_lag: int
    journal_lag: int
    topics: list[TopicStatus]
    policy: PolicyInForce
    heard_at: dict[str, int]
    dead_letters: int
    problems: list[str]


def read_heard_at(settings: KafkaSettings, counters: str, heard_at: HeardAt) -> dict[str, int]:
    """For each cluster that the workers know, the Kafka timestamp of its latest decided event."""
    try:
        with Reader(settings, [settings.names.changelog(counters)]) as reader:
            last = {(record.partition, record.key): record.value for record in reader if record.key}
    except MissingTopic:
        return {}
    return dict(sorted(filter(None, (heard_at(key, value) for (_, key), value in last.items()))))


def read_status(settings: KafkaSettings, tables: Iterable[str], counters: str, heard_at: HeardAt) -> Status:
    names, tables = settings.names, list(tables)
    with open_admin(settings) as admin:
        # Offsets before ends, or a busy worker would seem to have read past the end.
        committed = committed_offsets(admin, names.worker_group)
        # The workers' inputs count even if this command was not told of them.
        read = {names.journal, *settings.inputs, *(each.topic for each in committed if not names.is_output(each.topic))}
        expected = list(dict.fromkeys([*sorted(read), *wanted_topics(settings, tables, 1)]))
        found = spans(admin, expected)
        if TopicPartition(names.journal, 0) not in found:
            raise no_such_topic(settings, names.journal)
        problems = topic_faults(admin, settings, tables, read_catalog(settings).partitions)
        group = patiently(lambda: admin.describe_groups([names.worker_group]))[names.worker_group]
    topics = []
    for name in expected:
        if partitions := {each: span for each, span in found.items() if each.topic == name}:
            topics.append(_topic_status(name, partitions, committed if name in read else None))
        else:
            problems.append(f"the topic {name} does not exist")
    for each, span in found.items():
        # A new deployment may begin on an input whose start is long gone, but never on such a journal.
        position = committed.get(each, 0 if each.topic == names.journal else span.start)
        if each.topic in read and position < span.start:
            problems.append(f"{Expired(each, position, span.start)} unread")
    policy = policy_in_force(settings)
    if policy.lacking:
        problems.append(policy.unfinished)
    return Status(
        workers=len(group["members"]),
        input_lag=sum(topic.lag or 0 for topic in topics if topic.name != names.journal),
        journal_lag=sum(topic.lag or 0 for topic in topics if topic.name == names.journal),
        topics=topics,
        policy=policy,
        heard_at=read_heard_at(settings, counters, heard_at),
        dead_letters=count_waiting(settings) if TopicPartition(names.dead_letters, 0) in found else 0,
        problems=problems,
    )


def _topic_status(
    name: str, partitions: Mapping[TopicPartition, Span], committed: Mapping[TopicPartition, int] | None
) -> TopicStatus:
    lag = None
    if committed is not None:
        lag = sum(max(0, span.end - max(span.start, committed.get(each, 0))) for each, span in partitions.items())
    return TopicStatus(
        name=name,
        partitions=len(partitions),
        offsets=sum(span.end - span.start for span in partitions.values()),
        start_expired=any(span.start > 0 for span in partitions.values()),
        lag=lag,
    )

"""What the worker's tests do to a deployment from outside."""

import contextlib

import orjson
from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from streams.kafka.clients import new_producer, open_admin
from streams.kafka.publishing import Publisher
from streams.kafka.reading import partition_counts, spans
from streams.kafka.topics import ensure_events_topic
from tests.support.paths import STORY
from tests.support.rows import invoke, run_rows
from tests.support.workers import wait_until

STORY_LINES = STORY.read_bytes().splitlines(keepends=True)
FIRST_HALF, SECOND_HALF = STORY_LINES[: len(STORY_LINES) // 2], STORY_LINES[len(STORY_LINES) // 2 :]


def command(settings, *arguments, stdin=None):
    return invoke(*arguments, "--broker", settings.broker, "--prefix", settings.prefix, stdin=stdin)


def publish(settings, lines, *options):
    ensure_events_topic(settings)
    result = command(settings, "publish", *options, "-", stdin=b"".join(lines))
    assert result.exit_code == 0, result.stderr


def send(settings, topic, *values, **options):
    with Publisher(settings) as publisher:
        for value in values:
            publisher.send(topic, value, **options)


def comparable(rows):
    """Each cluster's rows of each kind in their order, without the one column that names where they were read."""
    ordered = sorted(rows, key=lambda row: (row["cluster"], row["kind"]))
    return [{name: value for name, value in row.items() if name != "cause_source"} for row in ordered]


def rows_of_run(lines, *options):
    return comparable(run_rows(*options, "-", stdin=b"".join(lines)))


def event(kind, name, version=1, *, type="ADDED", cluster=None, spec=None, status=None, **metadata):
    body = {
        "apiVersion": "workload.katalyst.kubewharf.io/v1alpha1" if kind == "ServiceProfileDescriptor" else "v1",
        "kind": kind,
        "metadata": {
            "name": name,
            "uid": f"uid-{name}",
            "resourceVersion": str(version),
            "creationTimestamp": "2026-01-01T00:00:00Z",
            **({} if kind in ("Namespace", "Node") else {"namespace": "shop"}),
            **metadata,
        },
        "spec": spec or {},
        "status": status or {},
    }
    return orjson.dumps({"type": type, "object": body} | ({"cluster": cluster} if cluster else {})) + b"\n"


@contextlib.contextmanager
def transactional_producer(settings, transactional_id):
    with contextlib.closing(new_producer(settings, transactional_id=transactional_id)) as producer:
        producer.init_transactions()
        yield producer


def create_topic(settings, topic, partitions=1):
    with open_admin(settings) as admin:
        admin.create_topics({topic: {"num_partitions": partitions, "replication_factor": 1}})
        admin.wait_for_topics([topic], 60_000)


def delete_topics(settings, topics):
    with open_admin(settings) as admin:
        admin.delete_topics(topics)
        wait_until(lambda: not partition_counts(admin, topics), "the topics to go")


def configure_topics(settings, topics, config):
    with open_admin(settings) as admin:
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, dict(config)) for topic in topics])


def end_of(settings, topic, partition=0):
    with open_admin(settings) as admin:
        return spans(admin, [topic], committed=False)[TopicPartition(topic, partition)].end


def expire(settings, topic, before, partition=0):
    """As retention would."""
    with open_admin(settings) as admin:
        admin.delete_records({TopicPartition(topic, partition): before})

"""Acting on a broker as another party would."""

import contextlib
import time

from kafka import KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from streams.kafka.clients import consumer_options, new_producer, open_admin
from streams.kafka.publishing import Publisher
from streams.kafka.reading import Reader, partition_counts
from streams.kafka.settings import variable
from tests.support.rows import invoke


def environment(settings):
    """The variables that would give these settings."""
    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    values = {name: ",".join(value) if isinstance(value, list) else value for name, value in values.items()}
    return {
        variable(name): value.get_secret_value() if hasattr(value, "get_secret_value") else str(value)
        for name, value in values.items()
        if value is not None
    }


def command(settings, *args):
    return invoke(*args, env=environment(settings))


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return result


def create_topic(settings, name, partitions=1, config=None):
    with open_admin(settings) as admin:
        admin.create_topics({name: {"num_partitions": partitions, "configs": config or {}}})
        admin.wait_for_topics([name], 60_000)
    return name


def count_of(settings, topic):
    with open_admin(settings) as admin:
        return partition_counts(admin, [topic]).get(topic)


def delete_topic(settings, topic):
    with open_admin(settings) as admin:
        admin.delete_topics([topic])
    eventually(lambda: count_of(settings, topic) is None)


def grow_topic(settings, topic, partitions):
    with open_admin(settings) as admin:
        admin.create_partitions({topic: partitions})
    eventually(lambda: count_of(settings, topic) == partitions)


def config_of(settings, topic):
    with open_admin(settings) as admin:
        found = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)], config_filter="all")
    return {key: entry["value"] for key, entry in found["topic"][topic].items()}


def alter_topic(settings, topic, config):
    with open_admin(settings) as admin:
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, config)])
    eventually(lambda: config.items() <= config_of(settings, topic).items())


def expire(settings, topic, before, partition=0):
    with open_admin(settings) as admin:
        admin.delete_records({TopicPartition(topic, partition): before})


def send(settings, topic, values, partition=0):
    with Publisher(settings) as publisher:
        for value in values:
            publisher.send(topic, value, partition=partition)


def records(settings, topic, **options):
    with Reader(settings, [topic], **options) as reader:
        return list(reader)


def values(settings, topic, **options):
    return [record.value for record in records(settings, topic, **options)]


@contextlib.contextmanager
def transactional_producer(settings, name="other"):
    with contextlib.closing(new_producer(settings, transactional_id=f"{settings.prefix}.{name}")) as producer:
        producer.init_transactions()
        yield producer


def begin_with(producer, topic, value, key=None):
    producer.begin_transaction()
    producer.send(topic, value, key).get(60)


def has_empty_marker(settings, topic):
    """Whether a stock read-committed consumer crashes on the topic, as it does at an emptied marker."""
    with contextlib.closing(KafkaConsumer(**consumer_options(settings))) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        consumer.seek(TopicPartition(topic, 0), 0)
        try:
            consumer.poll(10_000)
        except RuntimeError as error:
            return "StopIteration" in str(error)
    return False

import random
import threading

import pytest
from kafka import TopicPartition

from models.errors import UserError
from streams.kafka.publishing import MAX_PAYLOAD_BYTES, NotPublished, Publisher, RecordTooLarge
from streams.kafka.reading import MissingTopic, Reader
from tests.kafka import helpers
from tests.kafka.helpers import begin_with, send, values
from tests.support.topics import Latin1, count_of, create_topic, expire, transactional_producer
from tests.support.workers import wait_until


def numbers(start, end):
    return [b"%d" % number for number in range(start, end)]


def test_a_bounded_read_gives_what_stood_when_it_began_in_order(settings, topic):
    send(settings, topic, numbers(0, 5000))
    with Reader(settings, [topic]) as reader:
        send(settings, topic, [b"later"])
        assert [record.value for record in reader] == numbers(0, 5000)
    assert reader.positions == {TopicPartition(topic, 0): 5000}


def test_a_header_name_that_is_not_utf8_is_read_past(settings, topic):
    with Publisher(settings) as publisher:
        for name in ("a", Latin1("café"), "z"):
            publisher.send(topic, b"value", headers=[(name, b"\xff")], partition=0)
    assert [(record.headers, record.value) for record in helpers.records(settings, topic)] == [
        ([(name, b"\xff")], b"value") for name in ("a", "caf\ufffd", "z")
    ]


def test_offsets_ends_and_partition_narrow_the_read(settings):
    topic = create_topic(settings, settings.prefix, partitions=2)
    send(settings, topic, [b"other"], partition=0)
    send(settings, topic, numbers(0, 9), partition=1)
    second = TopicPartition(topic, 1)
    assert values(settings, topic, partition=1, offsets={second: 3}, ends={second: 6}) == numbers(3, 6)


def test_aborted_and_open_transactions_are_not_read_and_markers_do_not_hold_up_the_end(settings, topic):
    with transactional_producer(settings) as producer:
        begin_with(producer, topic, b"committed")
        producer.commit_transaction()
        begin_with(producer, topic, b"aborted")
        producer.abort_transaction()
        begin_with(producer, topic, b"open")
        assert values(settings, topic) == [b"committed"]


def test_awaiting_transactions_reads_what_an_open_one_hides(settings, topic):
    with transactional_producer(settings) as producer:
        begin_with(producer, topic, b"open")
        send(settings, topic, [b"hidden"])
        with Reader(settings, [topic], await_transactions=True) as reader:
            abort = threading.Timer(0.3, producer.abort_transaction)
            abort.start()
            assert [record.value for record in reader] == [b"hidden"]
            abort.join()


def test_a_follower_from_the_end_gets_only_new_records(settings, topic):
    send(settings, topic, [b"old"])
    with Reader(settings, [topic], follow=True, from_end=True) as reader:
        send(settings, topic, [b"new"])
        assert next(iter(reader)).value == b"new"


def test_an_expired_start_is_reported_and_the_rest_is_read(settings, topic):
    send(settings, topic, numbers(0, 5))
    expire(settings, topic, before=3)
    with Reader(settings, [topic]) as reader:
        assert [str(each) for each in reader.expired] == [f"{topic} partition 0: offsets 0 to 2 have expired"]
        assert [record.value for record in reader] == numbers(3, 5)


def test_records_that_expire_during_a_read_are_an_error_and_not_a_jump(settings, topic):
    send(settings, topic, numbers(0, 5))
    with Reader(settings, [topic]) as reader:
        expire(settings, topic, before=3)
        with pytest.raises(UserError, match="partition 0 no longer holds offset 0"):
            list(reader)


def test_an_offset_past_the_end_is_an_error_and_not_an_empty_read(settings, topic):
    with pytest.raises(UserError, match="ends at offset 0, before offset 7"):
        Reader(settings, [topic], offsets={TopicPartition(topic, 0): 7})


def test_reading_a_missing_topic_does_not_create_it(settings):
    with pytest.raises(MissingTopic, match="check --prefix"):
        Reader(settings, [settings.names.journal])
    assert count_of(settings, settings.names.journal) is None


def test_a_topic_whose_abort_marker_compaction_has_emptied_is_read(settings):
    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    topic = create_topic(settings, settings.prefix, config=eager | {"cleanup.policy": "compact"})
    with transactional_producer(settings) as fenced:
        begin_with(fenced, topic, b"aborted", key=b"key")
    with transactional_producer(settings), Publisher(settings) as publisher:

        def overwrite_until_the_marker_is_empty():
            publisher.send(topic, b"last", key=b"key")
            publisher.flush()
            assert values(settings, topic)[-1] == b"last"
            return helpers.has_empty_marker(settings, topic)

        wait_until(overwrite_until_the_marker_is_empty, "compaction to empty a marker")
    assert set(values(settings, topic)) == {b"last"}


def test_the_largest_record_arrives_and_one_byte_more_is_refused_alone(settings, topic):
    largest = random.Random(1).randbytes(MAX_PAYLOAD_BYTES)
    with Publisher(settings) as publisher:
        publisher.send(topic, largest)
        with pytest.raises(RecordTooLarge, match="8 MiB"):
            publisher.send(topic, largest + b"!")
        publisher.send(topic, b"next")
    assert values(settings, topic) == [largest, b"next"]


def test_a_record_that_the_broker_refuses_fails_the_publisher(settings):
    topic = create_topic(settings, settings.prefix, config={"max.message.bytes": "1000"})
    with pytest.raises(NotPublished, match=rf"{topic} \(records confirmed: 0\).*max.message.bytes"):
        send(settings, topic, [random.Random(1).randbytes(5000)])

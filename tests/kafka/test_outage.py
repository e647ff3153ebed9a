import itertools

import pytest

from streams.kafka import reading
from streams.kafka.clients import BrokerUnreachable
from streams.kafka.publishing import Publisher
from streams.kafka.reading import Reader
from streams.kafka.settings import KafkaSettings
from tests.kafka.helpers import values
from tests.support.topics import create_topic


def test_across_a_killed_broker_publishers_and_followers_go_on_and_a_bounded_read_fails(secured, prefix, monkeypatch):
    settings = KafkaSettings(broker=secured.address)
    topic = create_topic(settings, prefix)
    sent = [b"%d" % number for number in range(200)]
    monkeypatch.setattr(reading, "_STALL_SECONDS", 0.2)
    with Publisher(settings) as publisher, Reader(settings, [topic], follow=True) as follower:
        followed = (record.value for record in follower)
        for value in sent[:100]:
            publisher.send(topic, value)
        publisher.flush()
        assert next(followed) == sent[0]

        with Reader(settings, [topic]) as bounded, pytest.raises(KeyboardInterrupt), Publisher(settings) as interrupted:
            interrupted.send(topic, b"confirmed")
            interrupted.flush()
            secured.kill()
            with pytest.raises(BrokerUnreachable, match=f"stopped serving {topic}"):
                list(bounded)
            interrupted.send(topic, b"abandoned")
            raise KeyboardInterrupt
        for value in sent[100:]:
            publisher.send(topic, value)
        secured.start()

        expected = [*sent[:100], b"confirmed", *sent[100:]]
        assert list(itertools.islice(followed, 200)) == expected[1:]
    monkeypatch.undo()
    assert values(settings, topic) == expected

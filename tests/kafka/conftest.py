import pytest

from streams.kafka.settings import KafkaSettings
from tests.kafka.secured import SecuredBroker
from tests.support.topics import create_topic


@pytest.fixture(scope="package")
def secured():
    with SecuredBroker() as broker:
        yield broker


@pytest.fixture
def settings(broker, prefix):
    return KafkaSettings(broker=broker.address, prefix=prefix, journal_partitions=2)


@pytest.fixture
def topic(settings):
    return create_topic(settings, f"{settings.prefix}.topic", config={"max.message.bytes": str(8 << 20)})

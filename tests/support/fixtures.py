"""Fixtures that tests of every package share."""

import os
import types
import uuid

import pytest

from streams.kafka.settings import ENV_PREFIX, KafkaSettings
from tests.support.broker import Broker


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(ENV_PREFIX)]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def broker():
    """Shared by all tests, so use only its `address`. TEST_BROKER=HOST:PORT names one that already runs."""
    if address := os.environ.get("TEST_BROKER"):
        yield types.SimpleNamespace(address=address)
    else:
        with Broker() as started:
            yield started


@pytest.fixture
def prefix():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def kafka_settings(broker, prefix):
    return KafkaSettings(broker=broker.address, prefix=prefix)

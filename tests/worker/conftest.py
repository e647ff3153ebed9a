import pytest


@pytest.fixture
def settings(kafka_settings):
    """One partition, which starts fastest and puts every record where a test can find it."""
    return kafka_settings.model_copy(update={"journal_partitions": 1})

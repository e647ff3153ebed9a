"""How far the workers have come. Every offset here is the next one to read, as Kafka's own tools expect.

Input offsets and, inside each transaction, journal positions are committed in `names.worker_group`.
"""

from kafka import KafkaAdminClient, TopicPartition

from streams.kafka.clients import open_admin, patiently
from streams.kafka.settings import KafkaSettings


def committed_offsets(admin: KafkaAdminClient, group: str) -> dict[TopicPartition, int]:
    found = patiently(lambda: admin.list_group_offsets(group))[group]
    return {partition: committed.offset for partition, committed in found.items() if committed.offset >= 0}


def journal_positions(settings: KafkaSettings) -> dict[int, int]:
    """For each journal partition that has been decided at all: the rows of every earlier record are committed."""
    with open_admin(settings) as admin:
        offsets = committed_offsets(admin, settings.names.worker_group)
    return {each.partition: offset for each, offset in offsets.items() if each.topic == settings.names.journal}

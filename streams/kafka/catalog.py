"""The catalog: a small compacted topic that saves readers a scan of the journal.

It holds the partition count that each topic began with, and where each policy was written. It can be lost: the
journal stays the truth, and `topics.ensure_topics` fills an empty catalog from it.
"""

import dataclasses

import msgspec

from models.errors import UserError
from models.facts import PolicyChange
from models.policy import precedence
from streams.kafka.publishing import Publisher
from streams.kafka.reading import MissingTopic, Reader
from streams.kafka.settings import KafkaSettings

FORMAT = 1


class _Versioned(msgspec.Struct, kw_only=True, tag_field="entry"):
    format: int = FORMAT


class TopicEntry(_Versioned, tag="topic"):
    name: str
    partitions: int


class PolicyEntry(_Versioned, tag="policy"):
    """Written before a policy goes to the journal, and again, as `complete`, once every partition has it."""

    change: PolicyChange
    # For each journal partition, an offset that the policy's record does not lie before.
    offsets: list[int]
    complete: bool


@dataclasses.dataclass
class Catalog:
    partitions: dict[str, int] = dataclasses.field(default_factory=dict)
    policies: dict[tuple[int, str], PolicyEntry] = dataclasses.field(default_factory=dict)


def read_catalog(settings: KafkaSettings) -> Catalog:
    """Empty if the topic does not exist."""
    catalog = Catalog()
    try:
        with Reader(settings, [settings.names.catalog]) as reader:
            entries = [_decode(settings, record.value) for record in reader if record.value is not None]
    except MissingTopic:
        return catalog
    for entry in entries:
        if isinstance(entry, TopicEntry):
            catalog.partitions[entry.name] = entry.partitions
        else:
            catalog.policies[precedence(entry.change)] = entry
    return catalog


def write_entry(publisher: Publisher, settings: KafkaSettings, entry: TopicEntry | PolicyEntry) -> None:
    key = f"topic/{entry.name}" if isinstance(entry, TopicEntry) else "policy/{}/{}".format(*precedence(entry.change))
    publisher.send(settings.names.catalog, msgspec.json.encode(entry), key=key.encode(), partition=0)


def _decode(settings: KafkaSettings, value: bytes) -> TopicEntry | PolicyEntry:
    topic = settings.names.catalog
    try:
        if (found := msgspec.json.decode(value, type=_Format).format) != FORMAT:
            raise UserError(f"{topic} holds format {found} and this release reads {FORMAT}: upgrade")
        entry: TopicEntry | PolicyEntry = msgspec.json.decode(value, type=TopicEntry | PolicyEntry)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(
            f"{topic} holds a record that kubeverdict did not write: delete the topic, and a worker rebuilds it"
        ) from error
    return entry


class _Format(msgspec.Struct):
    format: int

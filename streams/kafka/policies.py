"""Changing the policy in the journal, and finding the one in force."""

import dataclasses

from kafka import TopicPartition

from models.facts import PolicyChange
from models.policy import Policy, policy_id, precedence, refuse_later_revision
from streams.kafka.catalog import Catalog, PolicyEntry, read_catalog, write_entry
from streams.kafka.clients import open_admin
from streams.kafka.journal import append_policy, read_policies
from streams.kafka.publishing import Publisher
from streams.kafka.reading import Reader, spans
from streams.kafka.settings import KafkaSettings


@dataclasses.dataclass(frozen=True)
class PolicyInForce:
    """The journal's newest policy. Generation 0 is the default, which no record states."""

    change: PolicyChange
    # Partitions that lack it, because an apply is under way or was interrupted.
    lacking: list[int]

    def __str__(self) -> str:
        generation = f"generation {self.change.generation}" if self.change.generation else "the default"
        return f"{policy_id(self.change)} ({generation}, rules revision {self.change.revision})"

    @property
    def summary(self) -> dict[str, object]:
        return {
            "id": policy_id(self.change),
            "generation": self.change.generation,
            "revision": self.change.revision,
            "partitions_lacking": self.lacking,
        }

    @property
    def unfinished(self) -> str:
        return (
            f"journal partitions {', '.join(map(str, self.lacking))} lack policy {policy_id(self.change)}: "
            "unless an apply is under way, run `kubeverdict policy apply` again"
        )


def scan_policies(settings: KafkaSettings) -> list[PolicyEntry]:
    """Catalog entries made from the whole journal."""
    found: dict[tuple[int, str], tuple[PolicyChange, dict[int, int]]] = {}
    with Reader(settings, [settings.names.journal]) as reader:
        for partition, offset, change in read_policies(reader):
            found.setdefault(precedence(change), (change, {}))[1][partition] = offset
    return [
        PolicyEntry(
            change=change,
            offsets=[offsets.get(each.partition, span.end) for each, span in reader.spans.items()],
            complete=len(offsets) == len(reader.spans),
        )
        for change, offsets in found.values()
    ]


def _entries(settings: KafkaSettings, catalog: Catalog) -> list[PolicyEntry]:
    """In falling precedence."""
    filled = settings.names.journal in catalog.partitions
    entries = catalog.policies.values() if filled else scan_policies(settings)
    return sorted(entries, key=lambda entry: precedence(entry.change), reverse=True)


def _lacking(settings: KafkaSettings, entry: PolicyEntry) -> list[int]:
    if entry.complete:
        return []
    journal = settings.names.journal
    offsets = {TopicPartition(journal, partition): offset for partition, offset in enumerate(entry.offsets)}
    with Reader(settings, [journal], offsets=offsets) as reader:
        having = {partition for partition, _, change in read_policies(reader) if change == entry.change}
    return [partition for partition in range(len(entry.offsets)) if partition not in having]


def policy_in_force(settings: KafkaSettings) -> PolicyInForce:
    """Reads the journal only from where an unfinished apply began, or if the catalog is lost."""
    for entry in _entries(settings, read_catalog(settings)):
        lacking = _lacking(settings, entry)
        if len(lacking) < len(entry.offsets):
            return PolicyInForce(entry.change, lacking)
    return PolicyInForce(Policy().as_change(0), [])


def apply_policy(settings: KafkaSettings, policy: Policy) -> tuple[PolicyChange, bool]:
    """The change that states the policy, and whether it had to be written. Call `topics.ensure_topics` first.

    Two applies at once may take one generation. Every partition then gets both, and keeps the one of higher precedence.
    """
    entries = _entries(settings, read_catalog(settings))
    if entries:
        refuse_later_revision(entries[0].change)
    change = policy.as_change(entries[0].change.generation + 1 if entries else 1)
    if entries and entries[0].complete and policy_id(entries[0].change) == policy_id(change):
        return entries[0].change, False
    with open_admin(settings) as admin:
        offsets = [span.end for span in spans(admin, [settings.names.journal]).values()]
    with Publisher(settings) as publisher:
        # 1. Take the generation. Otherwise the next apply could reuse it after an interruption, and lose the tie.
        write_entry(publisher, settings, PolicyEntry(change=change, offsets=offsets, complete=False))
        publisher.flush()
        # 2. The change itself.
        for partition in range(len(offsets)):
            append_policy(publisher, settings, partition, change)
        publisher.flush()
        # 3. Only now may readers believe the catalog without looking at the journal.
        write_entry(publisher, settings, PolicyEntry(change=change, offsets=offsets, complete=True))
    return change, True

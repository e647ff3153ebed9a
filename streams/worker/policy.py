"""At start: see that every journal partition states the policy in force, under this release's rules."""

import logging

from models.policy import RULES_REVISION, Policy, policy_id, precedence, refuse_later_revision
from streams.kafka.catalog import PolicyEntry, read_catalog, write_entry
from streams.kafka.journal import append_policy
from streams.kafka.policies import apply_policy, policy_in_force
from streams.kafka.publishing import Publisher
from streams.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)


def settle_policy(settings: KafkaSettings, journal_partitions: int) -> None:
    """Workers may all do this at once: the engine drops a second copy of a policy."""
    in_force = policy_in_force(settings)
    change = in_force.change
    refuse_later_revision(change)
    entry = read_catalog(settings).policies.get(precedence(change))
    if change.revision < RULES_REVISION:
        log.info("Moving the journal from revision %d of the rules to %d", change.revision, RULES_REVISION)
        change, _ = apply_policy(settings, Policy.model_validate(change.policy))
    elif entry is None or not entry.complete:
        # A first start states the default at generation 0, so that it cannot displace a policy applied meanwhile.
        with Publisher(settings) as publisher:
            for partition in in_force.lacking or range(journal_partitions):
                append_policy(publisher, settings, partition, change)
            publisher.flush()
            offsets = entry.offsets if entry else [0] * journal_partitions
            write_entry(publisher, settings, PolicyEntry(change=change, offsets=offsets, complete=True))
    log.info("The policy in force is %s, generation %d", policy_id(change), change.generation)

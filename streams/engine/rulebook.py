"""The rules as one policy sets them, with the caches that all of its views and clusters share."""

from functools import partial

from models.objects import PodResources, StringMap
from models.policy import Policy
from streams.engine.sharing import PerSharedPart, for_the_last
from streams.rules import baseline, overcommit
from streams.rules.qos import QosRules
from streams.rules.qos_class import computed_qos_class
from streams.rules.wording import json_text
from streams.rules.yunikorn import dialects, quota, resources
from streams.rules.yunikorn.identity import IdentityRules


class Rulebook:
    def __init__(self, policy: Policy, policy_id: str) -> None:
        self.policy = policy
        self.policy_id = policy_id
        self.tombstone_ms = round(policy.history.tombstone_hours * 3_600_000)
        self.dialect = dialects.DIALECTS[policy.yunikorn.dialect]
        self.qos = PerSharedPart(QosRules(policy.qos, policy.katalyst.dialect).decide).of
        self.labels_json = PerSharedPart(self._labels_json).of
        self.computed_qos_class = PerSharedPart[PodResources, str](computed_qos_class).of
        self.request = PerSharedPart(partial(resources.pod_request, dialect=self.dialect)).of
        self.modern_request = PerSharedPart(partial(resources.pod_request, dialect=dialects.V1_9)).of
        self.quota = PerSharedPart(partial(quota.decide, dialect=self.dialect)).of
        # For a pod whose scheduler is YuniKorn.
        self.identity = for_the_last(IdentityRules(policy.yunikorn).decide)
        self.baselines = for_the_last(baseline.baselines)
        self.overcommit = for_the_last(overcommit.decide)

    def _labels_json(self, labels: StringMap) -> str:
        return json_text({key: labels[key] for key in self.policy.output.labels if key in labels})

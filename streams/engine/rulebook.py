"""The rules as one policy sets them, with the caches that all of its views and clusters share."""

from functools import partial

from models.objects import Pod, PodResources, StringMap
from models.policy import Policy
from streams.engine.sharing import PerSharedPart
from streams.rules.qos import QosRules
from streams.rules.qos_class import computed_qos_class
from streams.rules.wording import json_text
from streams.rules.yunikorn import dialects, quota, resources
from streams.rules.yunikorn.identity import Identity, IdentityRules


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
        self._identity_rules = IdentityRules(policy.yunikorn)
        self._last_identity: tuple[Pod, Identity] | None = None

    def _labels_json(self, labels: StringMap) -> str:
        return json_text({key: labels[key] for key in self.policy.output.labels if key in labels})

    def identity(self, pod: Pod) -> Identity:
        """For a pod whose scheduler is YuniKorn. Several views ask about one pod in a row."""
        if self._last_identity is None or self._last_identity[0] is not pod:
            self._last_identity = pod, self._identity_rules.decide(pod)
        return self._last_identity[1]

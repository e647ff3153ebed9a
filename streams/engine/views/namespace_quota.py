"""`namespace_quota`: the quota and guarantee that YuniKorn reads from a namespace."""

from models.decisions.yunikorn import NAMESPACE_QUOTA, NamespaceQuota
from streams.engine.rulebook import Rulebook
from streams.engine.store import Store
from streams.engine.views.base import Listeners, Rows, View, itself
from streams.rules.wording import codes, json_text


class NamespaceQuotaView(View):
    kind = NAMESPACE_QUOTA

    def __init__(self, store: Store, rules: Rulebook) -> None:
        super().__init__(store, rules)
        self.anchor = store.namespaces

    def listeners(self) -> Listeners:
        return {self.store.namespaces: itself}

    def decide(self, key: str) -> Rows:
        if (namespace := self.store.namespaces.standing.get(key)) is None:
            return ()
        found = self.rules.quota(namespace.annotations)
        quota, guaranteed = found.quota or {}, found.guaranteed or {}
        row = NamespaceQuota(
            quota_json=None if found.quota is None else json_text(quota),
            guaranteed_json=None if found.guaranteed is None else json_text(guaranteed),
            quota_millicpu=quota.get("vcore"),
            quota_memory_bytes=quota.get("memory"),
            guaranteed_millicpu=guaranteed.get("vcore"),
            guaranteed_memory_bytes=guaranteed.get("memory"),
            parent_queue=found.parent_queue,
            max_applications=found.max_applications,
            reason=found.reason,
            explanation=found.explanation,
            warnings_json=codes(found.warnings),
        )
        return (row,)

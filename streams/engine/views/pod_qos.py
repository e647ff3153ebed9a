"""`pod_qos`: a pod's Katalyst level and enhancements."""

from models import times
from models.decisions.qos import POD_QOS, PodQos
from streams.engine.rulebook import Rulebook
from streams.engine.store import Store
from streams.engine.views.base import Listeners, Rows, View, itself


class PodQosView(View):
    kind = POD_QOS

    def __init__(self, store: Store, rules: Rulebook) -> None:
        super().__init__(store, rules)
        self.anchor = store.pods

    def listeners(self) -> Listeners:
        return {self.store.pods: itself}

    def decide(self, key: str) -> Rows:
        if (pod := self.store.pods.standing.get(key)) is None:
            return ()
        qos = self.rules.qos(pod.annotations)
        level = qos.level
        created_at = None if pod.created_ns is None else times.format_ns(pod.created_ns)
        row = PodQos(
            qos_level=level.level,
            pool=qos.pool,
            qos_annotations_json=qos.annotations_json,
            enhancements_json=qos.enhancements_json,
            numa_binding=qos.numa_binding,
            numa_exclusive=qos.numa_exclusive,
            candidates_json=level.candidates_json,
            node_name=pod.node_name,
            owner_kind=pod.owner_kind,
            owner_name=pod.owner_name,
            created_at=created_at,
            phase=pod.phase,
            labels_json=self.rules.labels_json(pod.labels),
            reason=level.reason,
            explanation=level.explanation,
            error=level.error or ("out_of_range" if created_at is None and pod.created_ns else None),
            warnings_json=qos.warnings_json,
        )
        return (row,)

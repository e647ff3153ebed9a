"""`node_topology`: a node's Topology Manager policy and scope."""

from models.decisions.placement import NODE_TOPOLOGY, NodeTopology
from streams.engine.rulebook import Rulebook
from streams.engine.store import Store
from streams.engine.views.base import Listeners, Rows, View, itself
from streams.rules.topology import config as topology_config
from streams.rules.wording import codes


class NodeTopologyView(View):
    kind = NODE_TOPOLOGY

    def __init__(self, store: Store, rules: Rulebook) -> None:
        super().__init__(store, rules)
        self.anchor = store.topologies

    def listeners(self) -> Listeners:
        return {self.store.topologies: itself}

    def decide(self, key: str) -> Rows:
        if (topology := self.store.topologies.standing.get(key)) is None:
            return ()
        config = topology_config.decide(topology)
        row = NodeTopology(
            topology_policy=config.policy,
            topology_scope=config.scope,
            numa_zones=len(config.zones),
            reason=config.reason,
            explanation=config.explanation,
            warnings_json=codes(config.warnings),
        )
        return (row,)

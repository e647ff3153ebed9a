"""A node's Topology Manager policy and scope, and its NUMA zones, from its NodeResourceTopology."""

from typing import NamedTuple

from models import quantity
from models.objects import Topology
from streams.rules.go.scalars import parse_int
from streams.rules.wording import quote

_POLICY_ATTRIBUTE = "topologyManagerPolicy"
_SCOPE_ATTRIBUTE = "topologyManagerScope"
_VALID_VALUES = {
    _POLICY_ATTRIBUTE: ("none", "best-effort", "restricted", "single-numa-node"),
    _SCOPE_ATTRIBUTE: ("container", "pod"),
}
_LEGACY_POLICIES = {
    "SingleNUMANodePodLevel": ("single-numa-node", "pod"),
    "SingleNUMANodeContainerLevel": ("single-numa-node", "container"),
    "RestrictedPodLevel": ("restricted", "pod"),
    "RestrictedContainerLevel": ("restricted", "container"),
    "BestEffortPodLevel": ("best-effort", "pod"),
    "BestEffortContainerLevel": ("best-effort", "container"),
}
ZONE_IDS = range(64)


class NumaZone(NamedTuple):
    id: int
    # In units of 10^-9.
    allocatable: dict[str, int]


class TopologyConfig(NamedTuple):
    policy: str
    scope: str
    zones: list[NumaZone]
    reason: str
    explanation: str
    warnings: list[str]


def _numa_zones(topology: Topology, warnings: list[str]) -> list[NumaZone]:
    zones = []
    for zone in topology.zones:
        if zone.type != "Node":
            continue
        zone_id = parse_int(zone.name.removeprefix("node-")) if zone.name.startswith("node-") else None
        if zone_id is not None and zone_id in ZONE_IDS:
            amounts = {name: quantity.parse(text).nanos for name, text in zone.allocatable.items()}
            zones.append(NumaZone(zone_id, amounts))
        else:
            warnings.append("zone_crashes_upstream" if zone_id == len(ZONE_IDS) else "zone_skipped")
    return zones


def decide(topology: Topology) -> TopologyConfig:
    warnings = ["deprecated_topology_policies"] if topology.policies else []
    legacy = _LEGACY_POLICIES.get(topology.policies[0]) if topology.policies else None
    if len(topology.policies) > bool(legacy):
        warnings.append("ignored_topology_policy")

    attributes = {}
    invalid = []
    for name, value in topology.attributes:
        if value in _VALID_VALUES.get(name, ()):
            attributes[name] = value
        elif name in _VALID_VALUES:
            warnings.append("invalid_attribute")
            invalid.append(f"{name}={quote(value)}")

    policy, scope = legacy or ("none", "container")
    policy, scope = attributes.get(_POLICY_ATTRIBUTE, policy), attributes.get(_SCOPE_ATTRIBUTE, scope)
    if legacy and legacy != (policy, scope):
        warnings.append("sources_disagree")

    sources = [f"the attribute {name}={quote(attributes[name])}" for name in sorted(attributes)]
    if legacy and len(attributes) < len(_VALID_VALUES):
        sources.append(f"the topologyPolicies entry {quote(topology.policies[0])}")
    if sources:
        reason, because = "attributes" if attributes else "legacy_policy", f"from {' and '.join(sources)}"
    elif unusable := invalid + [f"the topologyPolicies entry {quote(entry)}" for entry in topology.policies[:1]]:
        reason, because = "defaults", f"by default, as {unusable[0]} is not recognised"
    else:
        reason, because = "defaults", "by default, as nothing sets them"
    explanation = f"The policy is {policy} and the scope is {scope}, {because}."
    return TopologyConfig(policy, scope, _numa_zones(topology, warnings), reason, explanation, warnings)

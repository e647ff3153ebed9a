"""Kubernetes objects as JSON spells them, with only the fields that are read: the decoder steps over the rest.

As in Go, null stands for any field's zero value. A `Raw` field is a part that many objects repeat; `shared_parts`
reads it. Attribute names are those of the Python client, which `strip` relies on.
"""

from typing import Annotated

from msgspec import Meta, Raw, Struct

Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

ABSENT = Raw()


class Wire(Struct, rename="camel", omit_defaults=True, gc=False):
    """On its own, a JSON object of which only the presence matters."""


class Owner(Wire):
    kind: str | None = None
    name: str | None = None
    controller: bool | None = None


class ManagedFields(Wire):
    time: str | None = None


class Metadata(Wire):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | int | float | None = None
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: Int64 | None = None
    labels: Raw = ABSENT
    annotations: Raw = ABSENT
    owner_references: list[Owner] | None = None
    managed_fields: list[ManagedFields] | None = None


class Object(Wire, kw_only=True, tag_field="kind"):
    api_version: str | None = None
    metadata: Metadata


class Container(Wire):
    name: str | None = None
    resources: Raw = ABSENT
    restart_policy: str | None = None


class PodSpec(Wire):
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    overhead: Raw = ABSENT
    resources: Raw = ABSENT
    node_name: str | None = None
    scheduler_name: str | None = None
    priority: Int32 | None = None
    priority_class_name: str | None = None
    preemption_policy: str | None = None
    scheduling_gates: list[Wire] | None = None


class Condition(Wire):
    type: str | None = None
    status: str | None = None
    reason: str | None = None


class ContainerState(Wire):
    waiting: Wire | None = None
    terminated: Wire | None = None


class ContainerStatus(Wire):
    name: str | None = None
    state: ContainerState | None = None
    allocated_resources: Raw = ABSENT
    resources: Raw = ABSENT


class PodStatus(Wire):
    phase: str | None = None
    qos_class: str | None = None
    resize: str | None = None
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class Pod(Object, kw_only=True, tag="Pod"):
    spec: PodSpec | None = None
    status: PodStatus | None = None


class NodeStatus(Wire):
    capacity: Raw = ABSENT
    allocatable: Raw = ABSENT


class Node(Object, kw_only=True, tag="Node"):
    status: NodeStatus | None = None


class Namespace(Object, kw_only=True, tag="Namespace"):
    pass


class ConfigMap(Object, kw_only=True, tag="ConfigMap"):
    data: Raw = ABSENT
    binary_data: dict[str, bytes | None] | None = None


class TargetRef(Wire):
    kind: str | None = None
    name: str | None = None


class ExtendedIndicator(Wire):
    name: str | None = None
    baseline_percent: Int32 | None = None


class SpdSpec(Wire):
    target_ref: TargetRef | None = None
    baseline_percent: Int32 | None = None
    extended_indicator: list[ExtendedIndicator] | None = None


class Spd(Object, kw_only=True, tag="ServiceProfileDescriptor"):
    spec: SpdSpec | None = None


class Attribute(Wire):
    name: str | None = None
    value: str | None = None


class ZoneResource(Wire):
    name: str | None = None
    allocatable: Raw = ABSENT


class Zone(Wire):
    name: str | None = None
    type: str | None = None
    resources: list[ZoneResource] | None = None


class Topology(Object, kw_only=True, tag="NodeResourceTopology"):
    topology_policies: list[str] | None = None
    attributes: list[Attribute] | None = None
    zones: list[Zone] | None = None


AnyObject = Pod | Node | Namespace | ConfigMap | Spd | Topology

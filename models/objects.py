"""Kubernetes objects, cut down to what some dialect of some rule reads.

Two objects are equal when no rule can tell them apart, so the resource version is not here. Field names are part of
the journal and table formats. Nothing may change a map in place: equal maps are shared between objects.
"""

from typing import ClassVar

from msgspec import Struct

StringMap = dict[str, str]
# Resource name to quantity text. Intake has checked that each parses.
Amounts = dict[str, str]

YUNIKORN_CONFIG_MAPS = ("yunikorn-defaults", "yunikorn-configs")


def object_key(namespace: str | None, name: str) -> str:
    """Names an object within its kind and cluster. A namespace holds no slash."""
    return f"{namespace}/{name}" if namespace else name


class Part(Struct, omit_defaults=True, gc=False):
    pass


class BaseObject(Part, kw_only=True, tag_field="kind"):
    kind: ClassVar[str]

    name: str
    namespace: str | None = None
    uid: str | None = None
    created_ns: int | None = None
    labels: StringMap = {}
    annotations: StringMap = {}


class Container(Part):
    name: str = ""
    requests: Amounts = {}
    limits: Amounts = {}
    restarts_always: bool = False
    # From the container's status, matched by name: `allocatedResources`, and `resources.requests`.
    # The latter is None where the status has no `resources` at all.
    allocated: Amounts = {}
    actual_requests: Amounts | None = None


class PodResources(Part):
    containers: list[Container] = []
    init_containers: list[Container] = []
    overhead: Amounts = {}
    # `spec.resources`
    requests: Amounts = {}
    limits: Amounts = {}
    # `status.resize` is Infeasible, or a PodResizePending condition has that reason.
    resize_infeasible: bool = False


class Pod(BaseObject, kw_only=True, tag="Pod"):
    kind = "Pod"

    resources: PodResources
    # The owner reference that is marked as the controller.
    owner_kind: str | None = None
    owner_name: str | None = None
    node_name: str | None = None
    scheduler_name: str | None = None
    priority: int | None = None
    priority_class: str | None = None
    preemption_policy: str | None = None
    has_scheduling_gates: bool = False
    phase: str | None = None
    qos_class: str | None = None
    # The first PodScheduled condition is False, with the reason Unschedulable.
    unschedulable: bool = False
    # It has a deletionTimestamp.
    deleting: bool = False
    # Some entry of `status.containerStatuses` is neither terminated nor waiting.
    has_running_container: bool = False

    @property
    def terminated(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class Node(BaseObject, kw_only=True, tag="Node"):
    kind = "Node"

    capacity: Amounts = {}
    allocatable: Amounts = {}


class Namespace(BaseObject, kw_only=True, tag="Namespace"):
    kind = "Namespace"


class ConfigMap(BaseObject, kw_only=True, tag="ConfigMap"):
    kind = "ConfigMap"

    data: StringMap = {}
    binary_data: dict[str, bytes] = {}


class ExtendedIndicator(Part):
    name: str = ""
    baseline_percent: int | None = None


class Spd(BaseObject, kw_only=True, tag="ServiceProfileDescriptor"):
    kind = "ServiceProfileDescriptor"

    workload_kind: str | None = None
    workload_name: str | None = None
    baseline_percent: int | None = None
    indicators: list[ExtendedIndicator] = []


class Zone(Part):
    name: str = ""
    type: str = ""
    # A resource that is listed twice has its last entry here.
    allocatable: Amounts = {}


class Topology(BaseObject, kw_only=True, tag="NodeResourceTopology"):
    kind = "NodeResourceTopology"

    policies: list[str] = []
    attributes: list[tuple[str, str]] = []
    zones: list[Zone] = []


KubeObject = Pod | Node | Namespace | ConfigMap | Spd | Topology

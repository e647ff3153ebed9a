"""From each kind's wire form to its model. Empty text becomes None, since Go cannot tell it from an absent field."""

from models import objects as model
from streams.intake import wire
from streams.intake.shared_parts import AMOUNTS, REQUIREMENTS, read_quantity, read_strings

_NO_AMOUNTS: model.Amounts = {}
_NO_REQUIREMENTS = (_NO_AMOUNTS, _NO_AMOUNTS)
_NO_CONTAINERS: list[model.Container] = []
_NO_SPEC = wire.PodSpec()
_NO_STATUS = wire.PodStatus()


def _containers(found: list[wire.Container], statuses: dict[str | None, wire.ContainerStatus]) -> list[model.Container]:
    containers = []
    for container in found:
        requests, limits = REQUIREMENTS[bytes(container.resources)] or _NO_REQUIREMENTS
        allocated, actual = _NO_AMOUNTS, None
        # Names are unique in a real pod. Taking each status once keeps a made-up pod's fact from multiplying.
        if statuses and (status := statuses.pop(container.name, None)):
            allocated = AMOUNTS[bytes(status.allocated_resources)]
            if requirements := REQUIREMENTS[bytes(status.resources)]:
                actual = requirements[0]
        restarts_always = container.restart_policy == "Always"
        containers.append(model.Container(container.name or "", requests, limits, restarts_always, allocated, actual))
    return containers


def pod(found: wire.Pod, name: str) -> model.Pod:
    spec = found.spec or _NO_SPEC
    status = found.status or _NO_STATUS

    unschedulable = None
    resize_infeasible = status.resize == "Infeasible"
    for condition in status.conditions or ():
        if condition.type == "PodScheduled":
            if unschedulable is None:
                unschedulable = condition.status == "False" and condition.reason == "Unschedulable"
        elif condition.reason == "Infeasible" and condition.type == "PodResizePending":
            resize_infeasible = True

    running = False
    statuses = {}
    for entry in status.container_statuses or ():
        statuses[entry.name] = entry
        state = entry.state
        if state is None or (state.terminated is None and state.waiting is None):
            running = True
    for entry in status.init_container_statuses or ():
        statuses[entry.name] = entry

    owner_kind = owner_name = None
    for owner in found.metadata.owner_references or ():
        if owner.controller:
            owner_kind, owner_name = owner.kind or None, owner.name or None
            break

    requests, limits = (REQUIREMENTS[bytes(spec.resources)] if spec.resources else None) or _NO_REQUIREMENTS
    return model.Pod(
        name=name,
        resources=model.PodResources(
            _containers(spec.containers, statuses) if spec.containers else _NO_CONTAINERS,
            _containers(spec.init_containers, statuses) if spec.init_containers else _NO_CONTAINERS,
            AMOUNTS[bytes(spec.overhead)] if spec.overhead else _NO_AMOUNTS,
            requests,
            limits,
            resize_infeasible,
        ),
        owner_kind=owner_kind,
        owner_name=owner_name,
        node_name=spec.node_name or None,
        scheduler_name=spec.scheduler_name or None,
        priority=spec.priority,
        priority_class=spec.priority_class_name or None,
        preemption_policy=spec.preemption_policy or None,
        has_scheduling_gates=bool(spec.scheduling_gates),
        phase=status.phase or None,
        qos_class=status.qos_class or None,
        unschedulable=unschedulable or False,
        deleting=bool(found.metadata.deletion_timestamp),
        has_running_container=running,
    )


def node(found: wire.Node, name: str) -> model.Node:
    status = found.status or wire.NodeStatus()
    return model.Node(
        name=name, capacity=AMOUNTS[bytes(status.capacity)], allocatable=AMOUNTS[bytes(status.allocatable)]
    )


def namespace(found: wire.Namespace, name: str) -> model.Namespace:
    return model.Namespace(name=name)


def config_map(found: wire.ConfigMap, name: str) -> model.ConfigMap:
    return model.ConfigMap(
        name=name,
        data=read_strings(bytes(found.data), "data"),
        binary_data={key: value or b"" for key, value in (found.binary_data or {}).items()},
    )


def spd(found: wire.Spd, name: str) -> model.Spd:
    spec = found.spec or wire.SpdSpec()
    target = spec.target_ref or wire.TargetRef()
    return model.Spd(
        name=name,
        workload_kind=target.kind or None,
        workload_name=target.name or None,
        baseline_percent=spec.baseline_percent,
        indicators=[
            model.ExtendedIndicator(indicator.name or "", indicator.baseline_percent)
            for indicator in spec.extended_indicator or ()
        ],
    )


def _zone(found: wire.Zone) -> model.Zone:
    allocatable = {
        resource.name or "": read_quantity(bytes(resource.allocatable), resource.name or "")
        for resource in found.resources or ()
    }
    return model.Zone(found.name or "", found.type or "", allocatable)


def topology(found: wire.Topology, name: str) -> model.Topology:
    return model.Topology(
        name=name,
        policies=found.topology_policies or [],
        attributes=[(attribute.name or "", attribute.value or "") for attribute in found.attributes or ()],
        zones=[_zone(zone) for zone in found.zones or ()],
    )

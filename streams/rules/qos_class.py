"""Kubernetes' own QoS class, computed from a pod's containers."""

from collections import Counter

from models import quantity
from models.objects import Amounts, PodResources

_COUNTED = ("cpu", "memory")


def _counted(amounts: Amounts) -> dict[str, int]:
    return {name: nanos for name in _COUNTED if name in amounts and (nanos := quantity.parse(amounts[name]).nanos) > 0}


def computed_qos_class(resources: PodResources) -> str:
    requests: Counter[str] = Counter()
    limits: Counter[str] = Counter()
    all_limited = True
    for container in (*resources.containers, *resources.init_containers):
        requests.update(_counted(container.requests))
        limits.update(own_limits := _counted(container.limits))
        all_limited &= len(own_limits) == len(_COUNTED)
    if not requests and not limits:
        return "BestEffort"
    return "Guaranteed" if all_limited and requests == limits else "Burstable"

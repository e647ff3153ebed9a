"""`application_gang`: whether each task group of an application has its minimum of pods."""

from bisect import bisect_left, insort
from collections import Counter
from typing import NamedTuple

from models.decisions.yunikorn import APPLICATION_GANG, ApplicationGang
from models.objects import Pod, object_key
from streams.engine.rulebook import Rulebook
from streams.engine.store import Store
from streams.engine.views.base import Listeners, PodTally, Rows, View
from streams.rules.baseline import Seniority, seniority
from streams.rules.wording import codes, count, quote
from streams.rules.yunikorn.dialects import SCHEDULER_NAME
from streams.rules.yunikorn.task_groups import TaskGroup

_Request = frozenset[tuple[str, int]]


class _Share(NamedTuple):
    seniority: Seniority
    declares: tuple[TaskGroup, ...]
    # The group that the pod counts in, which takes being bound and unterminated.
    group: str | None
    # None for a placeholder.
    request: _Request | None


class _Gang:
    def __init__(self) -> None:
        # Sorted. A name is unique in its namespace, so the groups are never compared.
        self.declarations: list[tuple[Seniority, tuple[TaskGroup, ...]]] = []
        # By group, the pods with each distinct request.
        self.pods: dict[str, Counter[_Request | None]] = {}


class _Gangs(PodTally[_Share]):
    def __init__(self, rules: Rulebook) -> None:
        super().__init__()
        self._rules = rules
        self.by_application: dict[str, _Gang] = {}

    def share(self, pod: Pod) -> tuple[str, _Share] | None:
        if pod.scheduler_name != SCHEDULER_NAME:
            return None
        identity = self._rules.identity(pod)
        group = identity.task_group if pod.node_name is not None and not pod.terminated else None
        if identity.application_id is None or not (group or identity.declaration.groups):
            return None
        request = frozenset(self._rules.request(pod.resources).items()) if group and not identity.placeholder else None
        share = _Share(seniority(pod), identity.declaration.groups, group, request)
        return object_key(pod.namespace, identity.application_id), share

    def add(self, total: str, share: _Share, sign: int) -> None:
        gang = self.by_application.get(total) or self.by_application.setdefault(total, _Gang())
        if share.declares and sign > 0:
            insort(gang.declarations, (share.seniority, share.declares))
        elif share.declares:
            del gang.declarations[bisect_left(gang.declarations, (share.seniority,))]
        if share.group:
            pods = gang.pods.get(share.group) or gang.pods.setdefault(share.group, Counter())
            pods[share.request] += sign
            if not pods[share.request]:
                del pods[share.request]
            if not pods:
                del gang.pods[share.group]
        if not gang.declarations and not gang.pods:
            del self.by_application[total]


def _row(group: TaskGroup, gang: _Gang, declared_by: str, duplicated: bool) -> ApplicationGang:
    pods = gang.pods.get(group.name) or Counter()
    placeholders = pods[None]
    members = pods.total() - placeholders
    exceeded = {
        name
        for request in pods
        for name, units in request or ()
        if name != "pods" and units > group.min_resource.get(name, 0)
    }
    missing = group.min_member - members - placeholders
    if missing > 0:
        reason, outcome = "gang_short", f"{missing} short of"
    else:
        reason, outcome = "members_in_place" if members >= group.min_member else "held_by_placeholders", "which meets"
    excess = f"; a member asks for more {quote(min(exceeded))} than a placeholder holds" if exceeded else ""
    return ApplicationGang(
        task_group=group.name,
        min_member=group.min_member,
        placeholders=placeholders,
        members=members,
        satisfied=missing <= 0,
        exceeds_min_resource=bool(exceeded),
        declared_by=declared_by,
        reason=reason,
        explanation=(
            f"Task group {quote(group.name)} has {count(members, 'member')} and {count(placeholders, 'placeholder')} "
            f"on nodes, {outcome} its minMember of {group.min_member}{excess}."
        ),
        warnings_json=codes(["duplicate_task_group"]) if duplicated else "[]",
    )


class ApplicationGangView(View):
    kind = APPLICATION_GANG

    def __init__(self, store: Store, rules: Rulebook) -> None:
        super().__init__(store, rules)
        self._gangs = _Gangs(rules)

    def listeners(self) -> Listeners:
        return {self.store.pods: self._gangs.pod_changed}

    def decide(self, key: str) -> Rows:
        gang = self._gangs.by_application.get(key)
        if gang is None or not gang.declarations:
            return ()
        (_, declared_by), groups = gang.declarations[0]
        by_name: dict[str, list[TaskGroup]] = {}
        for group in groups:
            by_name.setdefault(group.name, []).append(group)
        return tuple([_row(same[0], gang, declared_by, len(same) > 1) for same in by_name.values()])

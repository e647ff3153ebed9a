"""`application_gang`: whether each task group of an application has its minimum of pods."""

from typing import NamedTuple

from models.decisions.yunikorn import APPLICATION_GANG, ApplicationGang
from models.objects import Pod, object_key
from streams.engine.rulebook import Rulebook
from streams.engine.store import Store
from streams.engine.views.base import Listeners, PodTally, Rows, View, count_sorted
from streams.rules.baseline import Seniority, seniority
from streams.rules.wording import codes, count, quote, shortened
from streams.rules.yunikorn.dialects import SCHEDULER_NAME
from streams.rules.yunikorn.resources import Resource
from streams.rules.yunikorn.task_groups import TaskGroup


class _Share(NamedTuple):
    seniority: Seniority
    declares: tuple[TaskGroup, ...]
    # The group that the pod counts in, which takes being bound and unterminated.
    group: str | None
    # None for a placeholder.
    request: Resource | None


class _Group:
    def __init__(self) -> None:
        self.placeholders = self.members = 0
        # By resource, what each member asks for, sorted.
        self.requests: dict[str, list[int]] = {}

    def add(self, request: Resource | None, sign: int) -> None:
        if request is None:
            self.placeholders += sign
            return
        self.members += sign
        for name, units in request.items():
            if name != "pods":
                count_sorted(self.requests, name, units, sign)


_EMPTY_GROUP = _Group()


class _Gangs(PodTally[_Share]):
    def __init__(self, rules: Rulebook) -> None:
        super().__init__()
        self._rules = rules
        # By application, sorted. A name is unique in its namespace, so two pods' groups are never compared.
        self.declarations: dict[str, list[tuple[Seniority, tuple[TaskGroup, ...]]]] = {}
        # By application and task group.
        self.groups: dict[tuple[str, str], _Group] = {}

    def share(self, pod: Pod) -> tuple[str, _Share] | None:
        if pod.scheduler_name != SCHEDULER_NAME:
            return None
        identity = self._rules.identity(pod)
        group = identity.task_group if pod.node_name is not None and not pod.terminated else None
        if identity.application_id is None or not (group or identity.declaration.groups):
            return None
        request = self._rules.request(pod.resources) if group and not identity.placeholder else None
        share = _Share(seniority(pod), identity.declaration.groups, group, request)
        return object_key(pod.namespace, shortened(identity.application_id)), share

    def add(self, total: str, share: _Share, sign: int) -> None:
        if share.declares:
            count_sorted(self.declarations, total, (share.seniority, share.declares), sign)
        if share.group:
            key = total, share.group
            group = self.groups.get(key) or self.groups.setdefault(key, _Group())
            group.add(share.request, sign)
            if not group.placeholders and not group.members:
                del self.groups[key]


def _row(group: TaskGroup, pods: _Group, declared_by: str, duplicated: bool) -> ApplicationGang:
    placeholders, members = pods.placeholders, pods.members
    exceeded = [name for name, amounts in pods.requests.items() if amounts[-1] > group.min_resource.get(name, 0)]
    missing = group.min_member - members - placeholders
    if missing > 0:
        reason, outcome = "gang_short", f"{missing} short of"
    else:
        reason, outcome = "members_in_place" if members >= group.min_member else "held_by_placeholders", "which meets"
    excess = f"; a member asks for more {quote(min(exceeded))} than a placeholder holds" if exceeded else ""
    return ApplicationGang(
        task_group=shortened(group.name),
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
        if (declarations := self._gangs.declarations.get(key)) is None:
            return ()
        (_, declared_by), groups = declarations[0]
        by_name: dict[str, list[TaskGroup]] = {}
        for group in groups:
            by_name.setdefault(group.name, []).append(group)
        pods = self._gangs.groups
        return tuple(
            [
                _row(same[0], pods.get((key, name), _EMPTY_GROUP), declared_by, len(same) > 1)
                for name, same in by_name.items()
            ]
        )

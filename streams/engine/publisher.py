"""One cluster's views: passes each change of an object to those that read it, and collects the decisions."""

from typing import Any

from models.decisions.base import Decision
from models.objects import KubeObject
from streams.engine.differences import LiveRows
from streams.engine.output import Trigger
from streams.engine.rulebook import Rulebook
from streams.engine.store import Store
from streams.engine.tables import Moment, Sequence
from streams.engine.views import VIEWS
from streams.engine.views.base import Listener, View


class Publisher:
    def __init__(self, cluster: str, store: Store) -> None:
        self._cluster = cluster
        self._store = store
        self._live: dict[str, LiveRows] = {}
        self._views: dict[str, View] = {}
        # By kind of object. The flag says that the view's rows are about objects of that kind.
        self._listeners: dict[str, list[tuple[Listener[Any], View, LiveRows, bool]]] = {}

    def _build_views(self, rules: Rulebook) -> dict[str, set[str]]:
        """Views for the policy's kinds, told of every standing object; and the keys that each may have rows for."""
        self._views = {name: VIEWS[name](self._store, rules) for name in rules.policy.output.kinds}
        self._listeners = {kind: [] for kind in self._store.by_kind}
        keys: dict[str, set[str]] = {}
        for name, view in self._views.items():
            if name not in self._live:
                sequence = self._store.counters.sequences.setdefault(name, Sequence())
                self._live[name] = LiveRows(self._cluster, view.kind, sequence, rules.policy_id)
            keys[name] = set()
            for table, listener in view.listeners().items():
                self._listeners[table.kind].append((listener, view, self._live[name], table is view.anchor))
                for key, standing in table.standing.items():
                    keys[name].update(listener(key, None, standing))
        return keys

    def restore(self, rules: Rulebook) -> None:
        """Takes the rows of the standing objects as already published."""
        for name, keys in self._build_views(rules).items():
            for key in keys:
                self._live[name].restore(self._views[name], key)

    def adopt(self, rules: Rulebook, trigger: Trigger, *, repeat: bool) -> list[Decision]:
        """Publishes what another policy alters, creates or removes."""
        decisions: list[Decision] = []
        keys = self._build_views(rules)
        latest = self._store.counters.latest
        for name in VIEWS:
            if live := self._live.get(name):
                live.policy_id = rules.policy_id
                published = len(decisions)
                for key in sorted(keys.get(name, set()) | live.by_key.keys()):
                    live.refresh(self._views.get(name), key, trigger, latest, decisions, repeat=repeat)
                if len(decisions) > published:
                    live.sequence.floor = latest
        return decisions

    def delete_all(self, trigger: Trigger) -> list[Decision]:
        decisions: list[Decision] = []
        latest = self._store.counters.latest
        for name in self._views:
            live = self._live[name]
            live.sequence.floor = latest
            for key in sorted(live.by_key):
                live.refresh(None, key, trigger, latest, decisions)
        return decisions

    def object_changed(
        self,
        kind: str,
        key: str,
        old: KubeObject | None,
        new: KubeObject | None,
        trigger: Trigger,
        moment: Moment | None,
        decisions: list[Decision],
    ) -> None:
        """The store already holds the change. The object's own rows take `moment`, and others the cluster's time."""
        latest = self._store.counters.latest
        for listener, view, live, own in self._listeners[kind]:
            keys = listener(key, old, new)
            if not keys:
                continue
            sequence = live.sequence
            if own:
                floor = sequence.floor
                live.refresh(view, key, trigger, floor if floor and moment and floor > moment else moment, decisions)
                continue
            seq = sequence.seq
            for other_key in keys:
                live.refresh(view, other_key, trigger, latest, decisions)
            if sequence.seq > seq:
                sequence.floor = latest

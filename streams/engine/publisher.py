"""One cluster's views: passes each change of an object to those that read it, and collects the decisions."""

from typing import Any

from models.objects import KubeObject
from streams.engine.differences import LiveRows
from streams.engine.output import Output, Trigger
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
        self._listeners: dict[str, list[tuple[Listener[Any], View, LiveRows, Sequence, bool]]] = {}

    def _build_views(self, rules: Rulebook) -> dict[str, set[str]]:
        """Views for the policy's kinds, told of every standing object; and the keys that each may have rows for."""
        self._views = {name: VIEWS[name](self._store, rules) for name in rules.policy.output.kinds}
        self._listeners = {kind: [] for kind in self._store.by_kind}
        keys: dict[str, set[str]] = {}
        for name, view in self._views.items():
            sequence = self._store.counters.sequences.setdefault(name, Sequence())
            if name not in self._live:
                self._live[name] = LiveRows(view.kind, Output(self._cluster, name, sequence, rules.policy_id))
            keys[name] = set()
            for table, listener in view.listeners().items():
                self._listeners[table.kind].append((listener, view, self._live[name], sequence, table is view.anchor))
                for key, standing in table.standing.items():
                    keys[name].update(listener(key, None, standing))
        return keys

    def restore(self, rules: Rulebook) -> None:
        """Takes the rows of the standing objects as already published."""
        for name, keys in self._build_views(rules).items():
            self._live[name].restore(self._views[name], keys)

    def adopt(self, rules: Rulebook, trigger: Trigger, *, repeat: bool) -> None:
        """Publishes what another policy alters, creates or removes."""
        keys = self._build_views(rules)
        latest = self._store.counters.latest
        for name in filter(self._live.__contains__, VIEWS):
            live, published = self._live[name], len(trigger.decisions)
            live.output.policy_id = rules.policy_id
            if name in self._views:
                live.refresh(self._views[name], sorted(keys[name] | live.by_key.keys()), trigger, latest, repeat)
            else:
                self._delete_kind(live, trigger)
            if len(trigger.decisions) > published:
                live.output.sequence.floor = latest

    def delete_all(self, trigger: Trigger) -> None:
        for name in self._views:
            self._delete_kind(self._live[name], trigger)
            self._live[name].output.sequence.floor = self._store.counters.latest

    def _delete_kind(self, live: LiveRows, trigger: Trigger) -> None:
        for key in sorted(live.by_key):
            live.delete(key, trigger, self._store.counters.latest)

    def object_changed(
        self,
        kind: str,
        key: str,
        old: KubeObject | None,
        new: KubeObject | None,
        trigger: Trigger,
        moment: Moment | None,
    ) -> None:
        """The store already holds the change. The object's own rows take `moment`, and others the cluster's time."""
        latest = self._store.counters.latest
        for listener, view, live, sequence, own in self._listeners[kind]:
            if keys := listener(key, old, new):
                if own:
                    floor = sequence.floor
                    live.refresh(view, keys, trigger, floor if floor and moment and floor[0] > moment[0] else moment)
                else:
                    seq = sequence.seq
                    live.refresh(view, keys, trigger, latest)
                    if sequence.seq > seq:
                        sequence.floor = latest

"""The live rows of one kind in one cluster. A decision is the difference between them and what the view says now."""

import logging
from operator import attrgetter

from models.decisions.base import Decision, Kind, Op, Row
from streams.engine import output
from streams.engine.output import Identity, Trigger
from streams.engine.tables import Moment, Sequence
from streams.engine.views.base import Rows, View

log = logging.getLogger(__name__)


def decide_safely(view: View, key: str) -> Rows:
    """No object may stop its cluster, whatever a rule does with it."""
    try:
        return view.decide(key)
    except Exception as error:
        log.warning("The %s rule failed on %r: %r", view.kind.name, key, error)
        return view.undecided(key, "rule_failed", "A rule failed on this object, so nothing is decided for it.")


class LiveRows:
    def __init__(self, cluster: str, kind: Kind, sequence: Sequence, policy_id: str) -> None:
        self.kind = kind
        self.sequence = sequence
        self.policy_id = policy_id
        self.by_key: dict[str, tuple[Identity, Rows]] = {}
        self._cluster = cluster
        self._subject_start = output.escaped(cluster)
        self._per = attrgetter(kind.per) if kind.per else None

    def restore(self, view: View, key: str) -> None:
        """Takes the key's rows as already published."""
        if rows := decide_safely(view, key):
            self.by_key[key] = view.identity(key), rows

    def refresh(
        self,
        view: View | None,
        key: str,
        trigger: Trigger,
        moment: Moment | None,
        decisions: list[Decision],
        *,
        repeat: bool = False,
    ) -> None:
        """Publishes how the key's rows differ from the view's; without a view they go. `repeat` adds the equal ones."""
        rows = decide_safely(view, key) if view else ()
        if held := self.by_key.get(key):
            identity, old_rows = held
        elif view and rows:
            identity, old_rows = view.identity(key), ()
        else:
            return
        if rows == old_rows and not repeat:
            return
        if rows:
            self.by_key[key] = identity, rows
        else:
            del self.by_key[key]

        namespace, name, uid = identity
        subject = f"{self._subject_start}/{namespace or ''}/{output.escaped(name)}/{uid or ''}"
        cause = trigger.at(moment)
        sequence = self.sequence
        for op, per, row, old_row in self._changes(old_rows, rows, repeat):
            sequence.seq += 1
            row_subject = subject if per is None else f"{subject}/{output.escaped(per)}"
            decision = output.decision(
                self.kind, self._cluster, identity, row_subject, op, sequence.seq, self.policy_id, cause, row
            )
            if decision.error and old_row and not repeat and _equal_as_published(decision, row, old_row):
                sequence.seq -= 1
            else:
                decisions.append(decision)

    def _changes(self, old_rows: Rows, rows: Rows, repeat: bool) -> list[tuple[Op, str | None, Row, Row | None]]:
        per = self._per
        if per is None:
            if not rows:
                return [("delete", None, old_rows[0], None)]
            return [("update", None, rows[0], old_rows[0]) if old_rows else ("create", None, rows[0], None)]
        changes: list[tuple[Op, str | None, Row, Row | None]] = []
        unmatched = {per(row): row for row in old_rows}
        for row in rows:
            old_row = unmatched.pop(name := per(row), None)
            if old_row is None:
                changes.append(("create", name, row, None))
            elif repeat or old_row != row:
                changes.append(("update", name, row, old_row))
        for name, row in unmatched.items():
            changes.append(("delete", name, row, None))
        return changes


def _equal_as_published(decision: Decision, row: Row, old_row: Row) -> bool:
    """Two rows can differ only in a value that is too large to publish."""
    return decision.error == "value_too_large" and output.fitted(row) == output.fitted(old_row)

"""The live rows of one kind in one cluster. A decision is the difference between them and what the view says now."""

import logging
from collections.abc import Iterable
from operator import attrgetter

from models.decisions.base import Kind
from streams.engine.output import Address, Output, Trigger
from streams.engine.tables import Moment
from streams.engine.views.base import Rows, View

log = logging.getLogger(__name__)


MAX_ROWS_OF_AN_OBJECT = 100


def _decide(view: View, key: str) -> Rows:
    """No object may stop its cluster, whatever a rule does with it."""
    try:
        rows = view.decide(key)
    except Exception as error:
        log.warning("The %s rule failed on %r: %r", view.kind.name, key, error)
        return view.undecided(key, "rule_failed", "A rule failed on this object, so nothing is decided for it.")
    if len(rows) <= MAX_ROWS_OF_AN_OBJECT:
        return rows
    explanation = (
        f"There would be {len(rows)} rows, one for each {view.kind.per}; the limit is {MAX_ROWS_OF_AN_OBJECT}."
    )
    return view.undecided(key, "value_too_large", explanation)


class LiveRows:
    def __init__(self, kind: Kind, output: Output) -> None:
        self.output = output
        self.by_key: dict[str, tuple[Address, Rows]] = {}
        self._per = attrgetter(kind.per) if kind.per else lambda row: None

    def restore(self, view: View, keys: Iterable[str]) -> None:
        """Takes the keys' rows as already published."""
        for key in keys:
            rows = _decide(view, key)
            if rows:
                self.by_key[key] = self.output.address(view.identity(key)), rows

    def refresh(
        self, view: View, keys: Iterable[str], trigger: Trigger, moment: Moment | None, repeat: bool = False
    ) -> None:
        """Publishes how the keys' rows differ from the view's. With `repeat`, it publishes the equal ones too."""
        by_key, output, per = self.by_key, self.output, self._per
        for key in keys:
            rows = _decide(view, key)
            if not rows:
                if key in by_key:
                    self.delete(key, trigger, moment)
                continue
            held = by_key.get(key)
            if held is None:
                trigger.set_time(moment)
                address = output.address(view.identity(key))
                for row in rows:
                    output.publish(trigger, address, per(row), "create", row, None)
            elif repeat or held[1] != rows:
                trigger.set_time(moment)
                address, old_rows = held
                if len(rows) == 1 == len(old_rows) and (name := per(rows[0])) == per(old_rows[0]):
                    output.publish(trigger, address, name, "update", rows[0], None if repeat else old_rows[0])
                else:
                    self._update(address, old_rows, rows, trigger, repeat)
            else:
                continue
            by_key[key] = address, rows

    def _update(self, address: Address, old_rows: Rows, rows: Rows, trigger: Trigger, repeat: bool) -> None:
        output, per = self.output, self._per
        unmatched = {}
        for row in old_rows:
            unmatched[per(row)] = row
        for row in rows:
            old = unmatched.pop(name := per(row), None)
            if old is None:
                output.publish(trigger, address, name, "create", row, None)
            elif repeat or old != row:
                output.publish(trigger, address, name, "update", row, None if repeat else old)
        for name, row in unmatched.items():
            output.publish(trigger, address, name, "delete", row, None)

    def delete(self, key: str, trigger: Trigger, moment: Moment | None) -> None:
        address, rows = self.by_key.pop(key)
        trigger.set_time(moment)
        for row in rows:
            self.output.publish(trigger, address, self._per(row), "delete", row, None)

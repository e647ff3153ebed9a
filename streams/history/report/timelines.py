"""Each object's timeline, as data for the page's script.

A history of more than MAX_ENTRIES rows is summarised: objects keep only their latest entries and, if that is not
enough, the objects of listed findings go first, then those that are not pods, then the pods that changed last.
"""

from collections.abc import Collection, Iterator
from typing import Any

import duckdb
import msgspec
import orjson
import pyarrow as pa

from models.decisions import KINDS
from models.decisions.base import Kind
from streams.history.report.findings import ObjectKey
from streams.history.report.text import object_label, object_type, shown

MAX_ENTRIES = 100_000
# How many entries an object keeps: the first of these at which all objects fit, or else the last.
_ENTRIES_PER_OBJECT = (2000, 200, 50, 20)
_MAX_VALUE = 120
_OBJECT = "type, cluster, namespace, name, uid"


class Entry(msgspec.Struct, array_like=True, gc=False):
    time_ms: int | None
    kind: str
    aspect: str | None
    op: str
    explanation: str
    # A line for each column that changed; all that have a value, where no earlier row is shown.
    columns: str
    cause: str
    error: str | None
    seq: int


class Timeline(msgspec.Struct, gc=False):
    label: str
    cluster: str
    uid: str | None
    # Of the whole history; `entries` may hold fewer.
    rows: int
    entries: list[Entry]


class Timelines(msgspec.Struct):
    total_objects: int
    objects: dict[ObjectKey, Timeline]


def _choose(connection: duckdb.DuckDBPyConnection, wanted: Collection[ObjectKey]) -> None:
    """Fills `objects`, and `chosen` with the rows to show."""
    rows = " UNION ALL ".join(
        f"SELECT '{object_type(kind)}' AS type, cluster, namespace, name, uid, kind, seq, event_time FROM {kind}"
        for kind in KINDS
    )
    schema = pa.schema((name, pa.string()) for name in ObjectKey._fields)
    connection.register("wanted", pa.Table.from_pylist([key._asdict() for key in wanted], schema))
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW every_row AS SELECT *, ({_OBJECT}) AS object FROM ({rows});
        CREATE OR REPLACE TEMP TABLE objects AS
        SELECT object, count(*) AS rows, row_number() OVER (
            ORDER BY object IN (SELECT ({_OBJECT}) FROM wanted) DESC,
                any_value(type) = 'pod', max(event_time) DESC, object
        ) AS place
        FROM every_row GROUP BY object
    """)
    for limit in _ENTRIES_PER_OBJECT:
        if (
            connection.execute("SELECT coalesce(sum(least(rows, ?)), 0) FROM objects", [limit]).fetchall()[0][0]
            <= MAX_ENTRIES
        ):
            break
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT place, rows, kind, cluster, seq
        FROM every_row JOIN (
            FROM objects QUALIFY sum(least(rows, {limit})) OVER (ORDER BY place) <= {MAX_ENTRIES}
        ) USING (object)
        QUALIFY row_number() OVER (PARTITION BY place ORDER BY event_time DESC NULLS LAST, seq DESC, kind) <= {limit}
    """)


def _value(value: object) -> str:
    text = value if isinstance(value, str) and value else orjson.dumps(value).decode()
    return shown(text, _MAX_VALUE)


def _columns(names: list[str], before: dict[str, Any] | None, row: dict[str, Any]) -> str:
    if row["op"] == "delete":
        return ""
    if before is None or row["op"] == "create":
        return "\n".join(f"{name} {_value(row[name])}" for name in names if row[name] not in (None, "", "[]", "{}"))
    return "\n".join(
        f"{name} {_value(before[name])} → {_value(row[name])}" for name in names if before[name] != row[name]
    )


def _cause(row: dict[str, Any]) -> str:
    words = [row["cause_kind"], row["cause_name"]]
    for preposition, column in (("version", "cause_resource_version"), ("by", "cause_user"), ("at", "cause_source")):
        if row[column]:
            words += [preposition, row[column]]
    return shown(" ".join(filter(None, words)))


def _chosen_rows(connection: duckdb.DuckDBPyConnection, kind: Kind) -> Iterator[dict[str, Any]]:
    times = ", ".join(
        f"""strftime("{column.name}", '%Y-%m-%dT%H:%M:%S.%gZ') AS "{column.name}" """
        if column.name != "event_time"
        else "epoch_ms(event_time) AS event_time"
        for column in kind.columns
        if column.type == "time"
    )
    connection.execute(f"""
        SELECT * REPLACE ({times}) FROM {kind.name} JOIN chosen USING (kind, cluster, seq) ORDER BY subject, seq
    """)
    names = [name for name, *_ in connection.description]
    while rows := connection.fetchmany(500):
        for row in rows:
            yield dict(zip(names, row, strict=True))


def timelines(connection: duckdb.DuckDBPyConnection, wanted: Collection[ObjectKey]) -> Timelines:
    _choose(connection, wanted)
    objects: dict[ObjectKey, Timeline] = {}
    for kind in KINDS.values():
        names = [column.name for column in kind.specific_columns if column.name != kind.per] + ["warnings_json"]
        before = None
        for row in _chosen_rows(connection, kind):
            key = ObjectKey(object_type(kind.name), row["cluster"], row["namespace"], row["name"], row["uid"])
            if key not in objects:
                label = object_label(key.type, key.namespace, key.name)
                objects[key] = Timeline(label, shown(key.cluster), key.uid and shown(key.uid), row["rows"], [])
            aspect = row[kind.per] if kind.per else None
            objects[key].entries.append(
                Entry(
                    row["event_time"],
                    kind.name,
                    aspect and shown(aspect),
                    shown(row["op"]),
                    shown(row["explanation"]),
                    _columns(names, before if before and before["subject"] == row["subject"] else None, row),
                    _cause(row),
                    row["error"] and shown(row["error"]),
                    row["seq"],
                )
            )
            before = row
    for timeline in objects.values():
        timeline.entries.sort(key=lambda entry: (entry.time_ms is not None, entry.time_ms, entry.kind, entry.seq))
    in_order = sorted(
        objects.items(), key=lambda item: (item[1].label, item[1].cluster, item[1].entries[0].time_ms or 0)
    )
    return Timelines(connection.execute("SELECT count(*) FROM objects").fetchall()[0][0], dict(in_order))

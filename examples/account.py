"""Tells what happened in a cluster, from the output of `kubeverdict run`: python account.py decisions.jsonl"""

import json
import sys
from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

NOTABLE_REASONS = {"sentinel_pod_gone", "pending_exceeds_quota", "over_quota", "quota_unusable"}


def is_notable(row):
    if row.get("indicator") or row.get("resource") == "memory" or row["kind"] == "pod_baseline":
        return False
    drifts = row["kind"] == "node_overcommit" and row["drift"]
    return bool(row["error"] or drifts or row["reason"] in NOTABLE_REASONS or row.get("numa_alignable") is False)


def episodes(rows):
    """Each row that began something notable, and the row that ended it, if one did."""
    found, going_on = [], {}
    for row in rows:
        key = row["kind"], row["subject"]
        if row["op"] != "delete" and is_notable(row):
            if key not in going_on:
                going_on[key] = [row, None]
                found.append(going_on[key])
        elif key in going_on:
            going_on.pop(key)[1] = row
    return found


def clock(row):
    return (row["event_time"] or "")[11:19]


def summary(live):
    pods = Counter(row["qos_level"] or "without a valid level" for row in live if row["kind"] == "pod_qos")
    yield f"{pods.total()} pods: " + ", ".join(f"{number} {level}" for level, number in pods.most_common())
    for row in live:
        if row["kind"] == "spd_sentinel" and row["indicator"] is None:
            yield f"SPD {row['name']}: {row['baseline_pods']} of {row['active_pods']} pods are baseline"
    ratios = [row for row in live if row["kind"] == "node_overcommit" and row["resource"] == "cpu"]
    yield "CPU overcommit: " + ", ".join(f"{row['name']} {row['ratio']}" for row in ratios)
    for row in live:
        if row["kind"] == "application_gang":
            yield f"Gang: {row['explanation']}"


def main(path):
    rows = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 120)
    table = Table(box=None, pad_edge=False)
    for heading in ("From", "Until", "Object"):
        table.add_column(heading, no_wrap=True)
    table.add_column("What happened")
    for start, end in episodes(rows):
        name = "/".join(filter(None, (start["namespace"], start["name"])))
        table.add_row(clock(start), clock(end) if end else "still", Text(name, "cyan"), Text(start["explanation"]))
    console.print("", table, sep="\n")

    console.print("\nAt the end", style="bold")
    last = {(row["kind"], row["subject"]): row for row in rows}
    for line in summary([row for row in last.values() if row["op"] != "delete"]):
        console.print(f"  {line}")
    console.print()


if __name__ == "__main__":
    main(sys.argv[1])

"""The shared history as a file and as a journal. Commands are timed whole, start-up included."""

import sys

from benchmarks import topics
from benchmarks.bench import Bench
from benchmarks.processes import run_to_end
from benchmarks.results import Report, WrongOutput, spread
from tests.support.paths import KUBEVERDICT

_ONLY_PARSE = """
import sys, orjson
for line in open(sys.argv[1], "rb", buffering=1 << 20):
    orjson.loads(line)
"""


def _race(bench: Bench, report: Report, commands: dict[str, list]) -> list[float]:
    """The median events a second of each command, run in turns."""
    events = len(bench.history.records)
    rounds = [[events / run_to_end(command) for command in commands.values()] for _ in range(bench.sizes.runs)]
    rates = [spread(runs) for runs in zip(*rounds, strict=True)]
    report.figures["events"] = events
    report.figures["events a second"] = dict(zip(commands, rates, strict=True))
    return [rate["median"] for rate in rates]


def run(bench: Bench, report: Report) -> None:
    """`run` to /dev/null, against a loop that only parses each line."""
    file = bench.history.file
    commands = {"run": [KUBEVERDICT, "run", file], "orjson.loads": [sys.executable, "-c", _ONLY_PARSE, file]}
    deciding, parsing = _race(bench, report, commands)
    report.measure("`run` against `orjson.loads`", deciding / parsing, "times", "at least", 0.25)


def replay(bench: Bench, report: Report) -> None:
    """`replay` from Kafka, against `run` on the same history."""
    deployment = bench.decided_history
    commands = {"replay": deployment.command("replay"), "run": [KUBEVERDICT, "run", bench.history.file]}
    with (bench.scratch / "rows.jsonl").open("w+b") as rows:
        run_to_end(commands["replay"], stdout=rows)
        rows.seek(0)
        replayed, published = sum(1 for _ in rows), len(topics.read(deployment.address, deployment.decisions))
    if replayed != published:
        raise WrongOutput(f"`replay` gave {replayed} rows, and the worker published {published}")
    replaying, running = _race(bench, report, commands)
    report.measure("`replay` against `run`", replaying / running, "times", "over", 1)


def journal(bench: Bench, report: Report) -> None:
    """The journal's bytes on disk, against the input's."""
    deployment, records = bench.decided_history, bench.history.records
    compressed = f"{deployment.prefix}.compressed-events"
    topics.create(deployment.address, compressed)
    topics.load(deployment.address, compressed, records, compression="zstd")
    sizes = {
        "input": deployment.bytes_on_disk(deployment.names.events),
        "input, had its producer used zstd": deployment.bytes_on_disk(compressed),
        "journal": deployment.bytes_on_disk(deployment.names.journal),
        "decisions": deployment.bytes_on_disk(*deployment.decisions),
        "changelogs, before compaction": deployment.bytes_on_disk(*deployment.changelogs),
    }
    report.figures["bytes on disk an event"] = {name: size / len(records) for name, size in sizes.items()}
    report.measure("Journal against input, on disk", 100 * sizes["journal"] / sizes["input"], "%", "at most", 10)

"""One worker doing the whole job, against three peers doing the minimal one.

Every system is timed alike. It starts and works through the listing and a warm-up. It is then frozen while the timed
events are loaded, so that it gets no head start and no producer competes with it. The clock runs from the thaw until a
read-committed consumer can read the last row.
"""

import bisect
import functools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

import orjson

from benchmarks import peers, topics
from benchmarks.bench import Bench
from benchmarks.processes import Peer, cpu_seconds, run_to_end
from benchmarks.results import Report, WrongOutput, spread
from tests.support.paths import KUBEVERDICT
from tests.support.workers import Worker

# A file has lines and no record times, so these differ by design.
_OF_THE_TRANSPORT = ("cause_source", "event_time", "time_source")


def _digests(rows: Iterable[bytes]) -> dict[str, list[int]]:
    """For each kind, its rows in order."""
    digests = defaultdict(list)
    for text in rows:
        row = orjson.loads(text)
        for column in _OF_THE_TRANSPORT:
            del row[column]
        digests[row["kind"]].append(hash(tuple(row.items())))
    return digests


def _rows_of_run(bench: Bench) -> dict[str, list[int]]:
    with (bench.scratch / "rows.jsonl").open("w+b") as rows:
        run_to_end([KUBEVERDICT, "run", bench.history.file], stdout=rows)
        rows.seek(0)
        return _digests(rows)


def _time(
    bench: Bench, system: Worker | Peer, topic: str, warm: int, end: int, await_rows: Callable[[int], float]
) -> dict:
    """`await_rows` waits for the rows of the history's first so many events, and says when the last one came."""
    records, broker = bench.history.records, bench.broker.address
    topics.load(broker, topic, records[:warm])
    await_rows(warm)
    system.freeze()
    topics.load(broker, topic, records[warm:end])
    cpu_before, start = cpu_seconds(system.process.pid), time.perf_counter()
    system.thaw()
    seconds = await_rows(end) - start
    return {
        "events a second": (end - warm) / seconds,
        "processor µs an event": (cpu_seconds(system.process.pid) - cpu_before) / (end - warm) * 1e6,
    }


def _kubeverdict(bench: Bench, expected: dict[str, list[int]]) -> dict:
    end = len(bench.history.records)
    rows = sum(map(len, expected.values()))
    # As long a session as the peers have, so that the freeze cannot cost it a rebalance.
    with bench.deployment("kubeverdict") as deployment, deployment.worker(session_timeout_seconds=45) as worker:

        def await_rows(events: int) -> float:
            return deployment.await_decided(worker, rows if events == end else 0)

        figures = _time(bench, worker, deployment.names.events, end - bench.sizes.timed, end, await_rows)
        published = _digests(topics.read(deployment.address, deployment.decisions))
    if differing := [kind for kind in expected.keys() | published.keys() if expected[kind] != published[kind]]:
        raise WrongOutput(f"the worker's rows differ from those of `run` in {', '.join(sorted(differing))}")
    return figures | {"rows checked": rows}


def _peer(bench: Bench, stem: str, command: list, expected: list[tuple[int, dict]], warm: int, end: int) -> dict:
    broker, name = bench.broker.address, bench.prefix(stem)
    events, output = f"{name}.events", [f"{name}.rows"]

    def rows_of(count: int) -> list[dict]:
        return [row for _, row in expected[: bisect.bisect_left(expected, count, key=lambda pair: pair[0])]]

    def await_rows(count: int) -> float:
        wanted = len(rows_of(count))
        return topics.watch_commits(
            broker, output, peer, lambda offset: offset >= wanted and len(topics.read(broker, output)) >= wanted
        )[-1]

    topics.create(broker, events, *output)
    with Peer([*command, broker, name, bench.scratch / name], bench.scratch / f"{name}.log") as peer:
        figures = _time(bench, peer, events, warm, end, await_rows)
    published, wanted = [orjson.loads(row) for row in topics.read(broker, output)], rows_of(end)
    topics.delete(broker, name)
    if published != wanted:
        raise WrongOutput(f"its {len(published)} rows are not the {len(wanted)} expected")
    return figures | {"rows checked": len(wanted)}


def _contestants(bench: Bench) -> dict[str, Callable[[], dict]]:
    history, sizes = bench.history, bench.sizes
    minimal = list(peers.expected_rows(history.records))
    whole = len(history.records) - sizes.timed, len(history.records)
    short = history.listing, history.listing + sizes.timed_for_faust
    rows_of_run = functools.cache(lambda: _rows_of_run(bench))
    quix, streams = functools.cache(peers.quix_streams), functools.cache(peers.kafka_streams)
    return {
        "Quix Streams": lambda: _peer(bench, "quix", quix(), minimal, *whole),
        "Kafka Streams": lambda: _peer(bench, "kafka-streams", streams(), minimal, *whole),
        "kubeverdict": lambda: _kubeverdict(bench, rows_of_run()),
        "Faust": lambda: _peer(bench, "faust", peers.faust(), minimal, *short),
    }


def throughput(bench: Bench, report: Report) -> None:
    """Events a second of one worker, against Quix Streams, Kafka Streams and plain Faust."""
    contestants, runs = _contestants(bench), defaultdict(list)
    # In turns, so that a change in the machine's load falls on all of them.
    for _ in range(bench.sizes.runs):
        for name, run_once in list(contestants.items()):
            try:
                runs[name].append(run_once())
            except Exception as error:
                report.failures.append(f"{name}: {error!r}")
                del contestants[name]
            else:
                report.figures[name] = {figure: spread([run[figure] for run in runs[name]]) for figure in runs[name][0]}
    rates = {name: report.figures[name]["events a second"]["median"] for name in contestants}
    if rates.keys() >= {"kubeverdict", "Quix Streams", "Kafka Streams"}:
        fastest = max(rates["Quix Streams"], rates["Kafka Streams"])
        report.measure("Worker against the faster peer", rates["kubeverdict"] / fastest, "times", "at least", 0.5)
    if rates.keys() >= {"kubeverdict", "Faust"}:
        report.measure("Worker against plain Faust", rates["kubeverdict"] / rates["Faust"], "times", "at least", 5)

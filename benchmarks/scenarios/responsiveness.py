"""A worker under a steady load, and under none."""

import asyncio
import time

import msgspec
from aiokafka import AIOKafkaProducer

from benchmarks import topics
from benchmarks.bench import Bench
from benchmarks.deployment import Deployment
from benchmarks.processes import cpu_seconds, resident_mib
from benchmarks.results import Report, WrongOutput, percentile, spread
from tests.support.workers import Worker

EVENTS_A_SECOND = 1000


class _Cause(msgspec.Struct):
    cause_source: str


async def _send_steadily(deployment: Deployment, records: list[topics.Record], start: float) -> None:
    async with AIOKafkaProducer(bootstrap_servers=deployment.address, max_batch_size=256 << 10) as producer:
        for index, (key, event) in enumerate(records):
            await asyncio.sleep(start + index / EVENTS_A_SECOND - time.perf_counter())
            await producer.send(deployment.names.events, event, key, partition=0)


async def _arrivals(deployment: Deployment, worker: Worker, records: list[topics.Record]) -> tuple[float, list]:
    """When the first record was due, and each row with the moment at which it was read."""
    arrivals = []
    async with topics.committed_reader(deployment.address, deployment.decisions) as consumer:
        await consumer.seek_to_end()
        start = time.perf_counter() + 1

        async def send_and_wait() -> None:
            await _send_steadily(deployment, records, start)
            await asyncio.to_thread(deployment.await_decided, worker)

        sending = asyncio.create_task(send_and_wait())
        while (batches := await consumer.getmany(timeout_ms=100)) or not sending.done():
            now = time.perf_counter()
            arrivals += ((now, record.value) for batch in batches.values() for record in batch)
        sending.result()
    return start, arrivals


def _steady_run(bench: Bench, earlier: list[topics.Record], records: list[topics.Record]) -> dict:
    with bench.deployment("latency") as deployment, deployment.worker() as worker:
        deployment.load(earlier)
        deployment.await_decided(worker)
        rows_before = len(topics.read(deployment.address, deployment.decisions))
        cpu_before = cpu_seconds(worker.process.pid)
        start, arrivals = asyncio.run(_arrivals(deployment, worker, records))
        cpu = cpu_seconds(worker.process.pid) - cpu_before
        rows = len(topics.read(deployment.address, deployment.decisions)) - rows_before
        journal_bytes = deployment.bytes_on_disk(deployment.names.journal)
        input_bytes = deployment.bytes_on_disk(deployment.names.events)
    if len(arrivals) != rows:
        raise WrongOutput(f"{len(arrivals)} of {rows} rows were timed")
    delays = []
    for arrived, row in arrivals:
        index = int(msgspec.json.decode(row, type=_Cause).cause_source.rpartition(":")[2]) - len(earlier)
        # From when the event was due, so that a producer which falls behind hides no delay.
        delays.append(1000 * (arrived - start - index / EVENTS_A_SECOND))
    return {f"p{share}, ms": percentile(delays, share) for share in (50, 90, 99)} | {
        "percent of a core": 100 * cpu / bench.sizes.latency_seconds,
        "journal as a percent of input, on disk": 100 * journal_bytes / input_bytes,
    }


def latency(bench: Bench, report: Report) -> None:
    """From input to committed row, at 1,000 events a second."""
    traffic = bench.traffic()
    earlier = list(topics.keyed([*traffic.listing(), *traffic.changes(EVENTS_A_SECOND)]))
    records = list(topics.keyed(traffic.changes(EVENTS_A_SECOND * bench.sizes.latency_seconds)))
    # A new broker takes a thousand transactions to compile their code, and answers more slowly until then.
    warming = [_steady_run(bench, earlier, records) for _ in range(bench.sizes.broker_warming_runs)]
    runs = [_steady_run(bench, earlier, records) for _ in range(bench.sizes.runs)]
    report.figures |= {f"p99 of warming run {number}, ms": run["p99, ms"] for number, run in enumerate(warming, 1)}
    report.figures |= {figure: spread([run[figure] for run in runs]) for figure in runs[0]}
    report.measure("Input to committed row, p99", report.figures["p99, ms"]["median"], "ms", "at most", 250)


def idle(bench: Bench, report: Report) -> None:
    """The processor time of a worker that holds a cluster and has nothing to do."""
    with bench.deployment("idle") as deployment, deployment.worker() as worker:
        deployment.load(topics.keyed(bench.traffic().listing()))
        deployment.await_decided(worker)
        cpu_before, start = cpu_seconds(worker.process.pid), time.perf_counter()
        time.sleep(bench.sizes.idle_seconds)
        worker.assert_running()
        share = (cpu_seconds(worker.process.pid) - cpu_before) / (time.perf_counter() - start)
        report.figures |= {"pods": bench.sizes.pods, "resident MiB": resident_mib(worker.process.pid)}
    report.measure("An idle worker", 100 * share, "% of a core", "under", 3)

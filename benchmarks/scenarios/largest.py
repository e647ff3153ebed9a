"""A worker that holds the largest cluster that Kubernetes supports."""

import time

from benchmarks import topics
from benchmarks.bench import Bench
from benchmarks.processes import MIB, resident_mib
from benchmarks.results import Report
from benchmarks.traffic import Traffic
from tests.support.workers import Worker

_WAITING_AT_A_RESTART = 100


def largest(bench: Bench, report: Report) -> None:
    """Memory with 5,000 nodes and 150,000 pods, and the time to decide again after a restart."""
    sizes, peaks = bench.sizes, {}
    traffic = Traffic(sizes.largest_nodes, sizes.largest_pods, seed=bench.seed)
    report.figures |= {"nodes": sizes.largest_nodes, "pods": sizes.largest_pods, "peak resident MiB": peaks}
    with bench.deployment("largest") as deployment:
        deployment.load(topics.keyed(traffic.listing()))
        deployment.load(topics.keyed(traffic.changes(sizes.changes)))
        start = time.perf_counter()
        with deployment.worker() as worker:
            report.figures["seconds to decide it all"] = deployment.await_decided(worker) - start
            report.figures["resident MiB"] = resident_mib(worker.process.pid)
            report.figures["changelog MiB"] = deployment.bytes_on_disk(*deployment.changelogs) / MIB
            peaks["first start"] = resident_mib(worker.process.pid, peak=True)

        def seconds_to_first_row(worker: Worker, start: float, end_before: int) -> float:
            moments = topics.watch_commits(
                deployment.address, deployment.decisions, worker, lambda end: end > end_before
            )
            deployment.await_decided(worker)
            # The first moment is only that of the first look.
            return moments[1] - start

        for ending in ("SIGTERM", "kill -9"):
            end_before = topics.committed_end(deployment.address, deployment.decisions)
            deployment.load(topics.keyed(traffic.changes(_WAITING_AT_A_RESTART)))
            start = time.perf_counter()
            with deployment.worker() as worker:
                seconds = seconds_to_first_row(worker, start, end_before)
                peaks[f"after {ending}"] = resident_mib(worker.process.pid, peak=True)
                # So that the next start follows a crash.
                worker.kill()
            report.measure(f"Largest cluster, deciding again after {ending}", seconds, "s", "at most", 30)
    report.measure("Largest cluster, peak resident memory", max(peaks.values()), "MiB", "at most", 1024)

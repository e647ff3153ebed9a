"""What scenarios share: sizes, the broker, and one history. Each is made when it is first needed."""

import contextlib
import dataclasses
import itertools
from functools import cached_property
from pathlib import Path

from benchmarks import topics
from benchmarks.deployment import Deployment
from benchmarks.traffic import Traffic
from tests.support.broker import Broker


@dataclasses.dataclass(frozen=True)
class Sizes:
    runs: int = 3
    # The shared history: a cluster's listing, the changes that warm a system up, and those that are timed.
    nodes: int = 200
    pods: int = 6000
    warm_up: int = 25_000
    timed: int = 80_000
    # Plain Faust would need minutes for the whole of it.
    timed_for_faust: int = 10_000
    latency_seconds: int = 30
    broker_warming_runs: int = 2
    idle_seconds: int = 20
    largest_nodes: int = 5000
    largest_pods: int = 150_000
    changes: int = 30_000
    crowd: int = 20_000
    short_lived_pods: int = 1_000_000


FULL = Sizes()
QUICK = Sizes(
    runs=1,
    nodes=20,
    pods=300,
    warm_up=300,
    timed=2000,
    timed_for_faust=500,
    latency_seconds=2,
    broker_warming_runs=0,
    idle_seconds=3,
    largest_nodes=100,
    largest_pods=3000,
    changes=1500,
    crowd=2000,
    short_lived_pods=5000,
)


@dataclasses.dataclass(frozen=True)
class History:
    records: list[topics.Record]
    listing: int
    file: Path


class Bench:
    def __init__(self, sizes: Sizes, seed: int, scratch: Path, cleanup: contextlib.ExitStack):
        self.sizes = sizes
        self.seed = seed
        self.scratch = scratch
        self._cleanup = cleanup
        self._serial = itertools.count(1)

    @cached_property
    def broker(self) -> Broker:
        # The tests' broker starts light, without the optimising compiler.
        broker = Broker({"log.segment.delete.delay.ms": 0}, jvm_options=["-Xms1g", "-Xmx1g"])
        return self._cleanup.enter_context(broker)

    def traffic(self) -> Traffic:
        return Traffic(self.sizes.nodes, self.sizes.pods, seed=self.seed)

    @cached_property
    def history(self) -> History:
        traffic = self.traffic()
        listing = list(traffic.listing())
        records = list(topics.keyed([*listing, *traffic.changes(self.sizes.warm_up + self.sizes.timed)]))
        file = self.scratch / "history.jsonl"
        with file.open("wb") as lines:
            lines.writelines(event + b"\n" for _, event in records)
        return History(records, len(listing), file)

    def prefix(self, stem: str) -> str:
        """One that no other begins with."""
        return f"{stem}-{next(self._serial):03}"

    def deployment(self, stem: str) -> Deployment:
        return Deployment(self.broker, self.prefix(stem))

    @cached_property
    def decided_history(self) -> Deployment:
        """The topics of a worker that has decided the history and gone."""
        deployment = self.deployment("history")
        deployment.load(self.history.records)
        with deployment.worker() as worker:
            deployment.await_decided(worker)
        return deployment

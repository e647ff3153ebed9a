"""Measures `collect` on Kubernetes' largest list: python -m tests.intake.collector.big_list"""

import resource
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import orjson

from tests.cluster.processes import Background
from tests.intake.collector.fake_api import PODS, FakeApi
from tests.support.paths import CAPTURES, KUBEVERDICT

POD_COUNT = 150_000


class ManyPods:
    """The captured pods over and over, under new names, made a page at a time."""

    def __init__(self):
        captured = orjson.loads((CAPTURES / "final-state.json").read_bytes())["items"]
        self._pods = [item for item in captured if item["kind"] == "Pod"]

    def __len__(self):
        return POD_COUNT

    def __getitem__(self, page):
        return [self._pod(number) for number in range(POD_COUNT)[page]]

    def _pod(self, number):
        pod = self._pods[number % len(self._pods)]
        own = {"name": f"pod-{number}", "uid": str(uuid.uuid4()), "resourceVersion": str(number + 1)}
        return {**pod, "metadata": pod["metadata"] | own}


def measure(directory):
    server = FakeApi(directory)
    server.items[PODS], server.version = ManyPods(), POD_COUNT
    command = [KUBEVERDICT, "collect", "--stdout", "--kubeconfig", server.kubeconfig]
    began, sizes, pods = time.monotonic(), [], 0
    with Background(command, directory / "log", stdout=subprocess.PIPE) as collector:
        for line in collector.stdout:
            sizes.append(len(line))
            pods += len(orjson.loads(line)["object"]["items"])
            if pods == POD_COUNT:
                collector.stop()
    server.stop()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{pods:,} pods in {time.monotonic() - began:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of CPU)")
    print(f"{len(sizes)} events, {sum(sizes) / 2**20:.0f} MiB in all, the largest {max(sizes) / 1024:.0f} KiB")
    print(f"peak resident memory: {usage.ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

"""Running and reading the processes under test. It needs Linux's /proc."""

import multiprocessing
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from streams.engine.garbage import collect_rarely

PATIENCE_SECONDS = 300
MIB = 1 << 20


class Peer:
    """A peer's process for a `with` block, with as much of a test `Worker`'s interface as timing needs."""

    def __init__(self, command: list, log: Path):
        self._log = log
        with log.open("ab") as file:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def assert_running(self) -> None:
        assert self.process.poll() is None, (
            f"it exited with {self.process.returncode}:\n{self._log.read_text()[-2000:]}"
        )

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int, *, peak: bool = False) -> float:
    field = "VmHWM" if peak else "VmRSS"
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def run_to_end(command: list, stdout=subprocess.DEVNULL) -> float:
    """Seconds from the command's start to its exit, which must be a success."""
    start = time.perf_counter()
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, timeout=PATIENCE_SECONDS)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start


def in_fresh_process(function: Callable, *args):
    """So that one measurement's heap is no part of the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), collect_rarely) as pool:
        return pool.submit(function, *args).result()

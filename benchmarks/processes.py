"""Running and reading the processes under test. It needs Linux's /proc."""

import contextlib
import multiprocessing
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PATIENCE_SECONDS = 300
MIB = 1 << 20


class Process:
    """A server that lasts for a `with` block. What it prints goes to `log`."""

    def __init__(self, command: list, log: Path):
        self._log = log
        with log.open("ab") as file:
            self._popen = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=defaults())
        self.pid = self._popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def check_alive(self) -> None:
        if self._popen.poll() is not None:
            last_lines = self._log.read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{self._log.stem} exited with status {self._popen.returncode}:\n{last_lines}")

    def stop(self) -> None:
        self._popen.terminate()
        self._popen.wait(PATIENCE_SECONDS)

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self._popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._popen.send_signal(signal.SIGCONT)


def defaults() -> dict[str, str]:
    """The environment without the user's settings, so that the product is measured as it ships."""
    return {name: value for name, value in os.environ.items() if not name.startswith("KUBEVERDICT_")}


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int, *, peak: bool = False) -> float:
    field = "VmHWM" if peak else "VmRSS"
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def run_to_end(command: list, stdout=subprocess.DEVNULL) -> float:
    """Seconds from the command's start to its exit, which must be a success."""
    start = time.perf_counter()
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=defaults(), timeout=PATIENCE_SECONDS)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start


def in_fresh_process(function: Callable, *args):
    """So that one measurement's heap is no part of the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()

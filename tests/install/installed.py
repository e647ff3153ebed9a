"""Running an installed kubeverdict, with nothing of the checkout in reach."""

import os
import subprocess
import sys

from tests.support.paths import STORY
from tests.support.rows import parse_rows, run_rows


def outside_environment(**variables):
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")} | variables


def succeed(*command, **options):
    options.setdefault("env", outside_environment())
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(requirement, directory):
    """Into a new environment, with no constraints, so that pip chooses the versions. Returns the command."""
    succeed(sys.executable, "-m", "venv", directory)
    succeed(directory / "bin" / "pip", "install", requirement, cwd=directory)
    return directory / "bin" / "kubeverdict"


def comparable(rows):
    """Each kind in its own order, without the one column that tells a file from a topic."""
    return sorted(({**row, "cause_source": None} for row in rows), key=lambda row: row["kind"])


def expect_story_from_worker(worker, kubeverdict, **options):
    """Waits until the committed rows are those that this checkout decides for the story, in the cluster `demo`."""
    expected = comparable(run_rows("--cluster", "demo", STORY))

    def committed():
        command = [kubeverdict, "tail", "--from-beginning", "--exit-at-end"]
        # It fails until the worker has made the topics.
        return parse_rows(subprocess.run(command, capture_output=True, **options).stdout)

    worker.wait_for(lambda: len(committed()) >= len(expected))
    assert comparable(committed()) == expected != []

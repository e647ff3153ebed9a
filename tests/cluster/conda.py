"""Programs from conda-forge, installed once into the project's cache."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.paths import ROOT

FOLDER_VARIABLE = "TEST_PROGRAMS"


def programs(*packages):
    """The folder that holds the programs of these packages. Where they cannot be had, the test fails."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        return Path(folder).resolve()
    prefix = ROOT / ".cache" / "conda" / re.sub(r"[^\w.]+", "-", "_".join(packages))
    installed = prefix / "installed"
    if not installed.exists():
        if not shutil.which("micromamba"):
            pytest.fail(f"install micromamba, or name a folder with the programs of {packages} in {FOLDER_VARIABLE}")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"]
        result = subprocess.run([*command, *packages], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        installed.touch()
    return prefix / "bin"

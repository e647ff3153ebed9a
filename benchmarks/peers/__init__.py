"""The peers of the throughput benchmark, and what their minimal job must publish.

The job parses each event, compares its QoS annotation, node and phase with those stored for the object, and publishes
on a change or a delete. Each peer is installed under .cache/ on first use.
"""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

from benchmarks.topics import Record
from tests.support.paths import ROOT

_HERE = Path(__file__).parent
_CACHE = ROOT / ".cache"


def expected_rows(records: Iterable[Record]) -> Iterator[tuple[int, dict]]:
    """Each row, with the index of the record that causes it."""
    stored = {}
    for index, (key, value) in enumerate(records):
        event = orjson.loads(value)
        item = event["object"]
        fields = None
        if event["type"] != "DELETED":
            fields = [
                item["metadata"].get("annotations", {}).get("katalyst.kubewharf.io/qos_level"),
                item.get("spec", {}).get("nodeName"),
                item.get("status", {}).get("phase"),
            ]
        if fields != stored.get(key):
            stored[key] = fields
            yield index, {"object": key.decode(), "fields": fields}


def faust() -> list:
    return [sys.executable, _HERE / "faust_job.py"]


def quix_streams() -> list:
    """In a venv of its own, so that its dependencies cannot move the product's."""
    python = _CACHE / "quix" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    install = ["install", "--quiet", "--disable-pip-version-check", "-r", _HERE / "quix-requirements.txt"]
    subprocess.run([python, "-m", "pip", *install], check=True)
    return [python, _HERE / "quix_job.py"]


def kafka_streams() -> list:
    project, built = _HERE / "kafka-streams", _CACHE / "kafka-streams"
    fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={built}/libs"]
    subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", project, *fetch], check=True)
    class_path = f"{built}:{built}/libs/*"
    subprocess.run(["javac", "-cp", class_path, "-d", built, project / "src/main/java/MinimalJob.java"], check=True)
    return ["java", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", class_path, "MinimalJob"]

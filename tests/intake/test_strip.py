import copy
import json

import pytest

from streams.intake.strip import strip
from tests.intake.support import EVENT_FILES, decode, encode, event, one, pod, requesting, secret


@pytest.mark.parametrize("path", EVENT_FILES, ids=lambda path: path.parent.name)
def test_stripping_changes_no_fact(path):
    events = [json.loads(line) for line in path.read_bytes().splitlines()]
    stripped = [each | {"object": strip(each["object"])} for each in events]
    assert decode(stripped, timestamp=None) == decode(events, timestamp=None)


def test_stripping_takes_out_env_values_and_leaves_its_argument_alone():
    container = {"name": "main", "env": [{"name": "A", "value": "hunter2"}], "args": ["hunter2"]}
    found = pod(
        spec={"containers": [container], "initContainers": [container], "ephemeralContainers": [container]},
        status={"containerStatuses": [{"state": {"terminated": {"message": "hunter2"}}}]},
        annotations={"kubectl.kubernetes.io/last-applied-configuration": "hunter2"},
        managedFields=[{"manager": "hunter2", "fieldsV1": {"f:hunter2": {}}}],
    )
    before = copy.deepcopy(found)
    assert b"hunter2" not in encode(strip(found))
    assert found == before


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_an_object_that_no_rule_reads_keeps_only_its_metadata(kind):
    assert strip(secret() | {"kind": kind}) == {"kind": kind, "apiVersion": "v1", "metadata": {"name": "db"}}


@pytest.mark.parametrize("found", [requesting("x"), pod(spec={"containers": "main"}), pod(annotations=["a"])])
def test_a_bad_object_is_still_rejected_for_the_same_cause(found):
    assert one(event(strip(found))).message == one(event(found)).message

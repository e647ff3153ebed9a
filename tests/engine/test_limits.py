"""What one object can cost is bounded."""

import json
import tracemalloc

from models.objects import ExtendedIndicator
from tests.support.cluster import Decider, K, S, Y, columns, decided, pod, sentinel, spd, yunikorn_pod

MEMBER = pod(annotations={S + "name": "web"})


def gang(*names, application="job"):
    groups = json.dumps([{"name": name, "minMember": 1, "minResource": {}} for name in names])
    return yunikorn_pod(labels={"applicationId": application}, annotations={Y + "task-groups": groups})


def test_too_many_task_groups_or_indicators_give_one_row_with_an_error():
    names = [f"n{i}" for i in range(101)]
    assert len(Decider(gang(*names[:100])).live("application_gang")) == 100
    assert decided("application_gang", gang(*names))["error"] == "value_too_large"
    crowded = spd(indicators=[ExtendedIndicator(name) for name in names])
    assert decided("pod_baseline", crowded, MEMBER)["error"] == "value_too_large"


def test_long_names_are_cut_and_stay_apart():
    rows = Decider(gang("g" * 600 + "1", "g" * 600 + "2", application="a" * 100_000)).live("application_gang")
    assert [(len(row["name"]), len(row["task_group"])) for row in rows] == [(512, 512)] * 2


def test_an_absurd_sentinel_name_decides_but_is_not_repeated():
    row = decided("pod_baseline", spd(annotations={S + "baselineSentinel": sentinel("z" * 100_000)}), MEMBER)
    assert columns(row, "is_baseline", "sentinel_pod", "error") == (True, None, "value_too_large")


def test_the_caches_let_go_of_large_annotations():
    decider = Decider()
    tracemalloc.start()
    for turn in range(100):
        text = f"{turn}" + "x" * 100_000
        decider.apply(yunikorn_pod(annotations={K + "cpu_enhancement": text, Y + "task-groups": text}))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2_000_000

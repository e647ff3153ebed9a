import orjson
import pytest

from tests.chaos.check import Verdict, compare
from tests.chaos.scenario import Plan, run_chaos


def test_kills_a_freeze_and_a_broker_kill_lose_and_repeat_nothing(tmp_path):
    plan = Plan(workers=2, clusters=8, events=6000, kills=2, freezes=1, broker_kills=1, session_timeout=2)

    result = run_chaos(plan, tmp_path)

    assert result.verdict == Verdict(expected=result.verdict.expected)
    assert result.verdict.expected > plan.events / 2
    assert result.verified, result
    assert result.crashes == []


def rows(*names, source="file:1"):
    return [orjson.dumps({"kind": "k", "subject": name[0], "value": name, "cause_source": source}) for name in names]


@pytest.mark.parametrize(
    ("published", "faults"),
    [
        (["b1", "a1", "a2"], {}),
        (["a1", "b1"], {"lost": 1}),
        (["a1", "a2", "b1", "a2"], {"duplicated": 1}),
        (["a2", "a1", "b1"], {"out_of_order": 1}),
        (["a1", "a3", "b1"], {"lost": 1, "unexpected": 1}),
    ],
)
def test_the_check_counts_each_kind_of_fault(published, faults):
    verdict = compare(rows("a1", "a2", "b1"), rows(*published, source="topic:0:1"))

    assert verdict == Verdict(expected=3, **faults)
    assert verdict.clean == (not faults)

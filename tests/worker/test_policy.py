import pytest

from models.errors import UserError
from models.policy import RULES_REVISION, Policy
from streams.kafka.catalog import PolicyEntry, write_entry
from streams.kafka.journal import append_policy, read_policies
from streams.kafka.policies import apply_policy, policy_in_force
from streams.kafka.publishing import Publisher
from streams.kafka.reading import Reader
from streams.kafka.topics import ensure_topics
from streams.worker.policy import settle_policy
from tests.support.rows import live_rows, run_rows
from tests.support.workers import Worker, committed_rows
from tests.worker.deployment import STORY_LINES, publish

CUSTOM = Policy.model_validate({"output": {"labels": ["team"]}})


@pytest.fixture
def settings(kafka_settings):
    settings = kafka_settings.model_copy(update={"journal_partitions": 2})
    ensure_topics(settings)
    return settings


def stated(settings):
    with Reader(settings, [settings.names.journal]) as reader:
        found = list(read_policies(reader))
    return [[change for where, _, change in found if where == partition] for partition in range(2)]


def write(settings, change, partitions):
    with Publisher(settings) as publisher:
        write_entry(publisher, settings, PolicyEntry(change=change, offsets=[0, 0], complete=len(partitions) == 2))
        for partition in partitions:
            append_policy(publisher, settings, partition, change)


def test_a_first_start_states_the_default_in_every_partition_and_a_second_adds_nothing(settings):
    settle_policy(settings, 2)
    settle_policy(settings, 2)

    assert stated(settings) == [[Policy().as_change(0)]] * 2


def test_a_half_applied_policy_is_completed(settings):
    write(settings, CUSTOM.as_change(1), [1])

    settle_policy(settings, 2)

    assert stated(settings) == [[CUSTOM.as_change(1)]] * 2
    assert policy_in_force(settings).lacking == []


def test_a_policy_of_an_older_revision_is_stated_again_under_ours(settings):
    old = CUSTOM.as_change(4)
    old.revision -= 1
    write(settings, old, [0, 1])

    settle_policy(settings, 2)

    assert stated(settings) == [[old, CUSTOM.as_change(5)]] * 2


def test_a_policy_of_a_newer_revision_is_refused(settings):
    newer = CUSTOM.as_change(1)
    newer.revision += 1
    write(settings, newer, [0, 1])

    with pytest.raises(UserError, match=f"revision {RULES_REVISION + 1} .* upgrade"):
        settle_policy(settings, 2)


def test_a_policy_applied_while_running_governs_present_and_later_clusters(settings, tmp_path):
    (tmp_path / "policy.toml").write_text('[output]\nlabels = ["team"]\n')
    publish(settings, STORY_LINES, "--cluster", "early")
    with Worker(settings) as worker:
        worker.wait_until_caught_up()
        apply_policy(settings, CUSTOM)
        publish(settings, STORY_LINES, "--cluster", "late")
        worker.wait_until_caught_up()

    expected = [
        row
        for cluster in ("early", "late")
        for row in run_rows(
            "--policy", tmp_path / "policy.toml", "--cluster", cluster, "-", stdin=b"".join(STORY_LINES)
        )
    ]
    rows = committed_rows(settings)
    assert live_rows(rows) == live_rows(expected)
    assert {row["cluster"] for row in rows if row["cause_kind"] == "Policy"} == {"early"}

import pytest

from streams.worker.settings import WorkerSettings
from tests.support.rows import invoke


def test_lists_mappings_and_addresses_are_read_from_variables(monkeypatch):
    monkeypatch.setenv("KUBEVERDICT_INPUT_TOPICS", "a,b")
    monkeypatch.setenv("KUBEVERDICT_TOPIC_CLUSTERS", "a=eu1, b = us1,")
    monkeypatch.setenv("KUBEVERDICT_LISTEN", "[::1]:9000")
    monkeypatch.setenv("KUBEVERDICT_LOG_LEVEL", "DEBUG")

    settings = WorkerSettings()

    assert settings.topic_clusters == {"a": "eu1", "b": "us1"}
    assert (settings.listen, settings.log_level) == (("::1", 9000), "debug")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("TOPIC_CLUSTERS", "eu1", "write TOPIC=CLUSTER"),
        ("TOPIC_CLUSTERS", "a=eu1,a=us1", "a is given two clusters"),
        ("TOPIC_CLUSTERS", "typo=eu1", "names typo, which is no input"),
        ("TOPIC_CLUSTERS", "kubeverdict.events=" + "x" * 2000, "KUBEVERDICT_TOPIC_CLUSTERS"),
        ("LISTEN", "8066", "write HOST:PORT"),
        ("LISTEN", "localhost:99999", "write HOST:PORT"),
        ("LOG_FORMAT", "xml", "KUBEVERDICT_LOG_FORMAT"),
    ],
)
def test_a_bad_setting_is_named_before_anything_starts(monkeypatch, name, value, message):
    monkeypatch.setattr("streams.worker.process.run_worker", lambda _: pytest.fail("the setting was accepted"))

    result = invoke("worker", env={f"KUBEVERDICT_{name}": value})

    assert result.exit_code == 2
    assert message in result.stderr

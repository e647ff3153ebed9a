import pytest

from tests.support import broker


def test_without_docker_or_java_a_broker_fails_and_says_what_it_needs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="needs a running Docker engine, or Java 17 and Maven"):
        broker.Broker()

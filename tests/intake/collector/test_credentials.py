import os

import orjson
import pytest

from models.errors import UserError
from streams.intake.collector.credentials import load_credentials

TOKEN = "s3cret-token"


def kubeconfig(name, **cluster):
    return orjson.dumps(
        {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": TOKEN}}],
        }
    )


@pytest.fixture
def two_files(tmp_path, server):
    for name in ("first", "second"):
        (tmp_path / name).write_bytes(kubeconfig(name, server=f"{server.url}/{name}"))
    return os.pathsep.join(str(tmp_path / name) for name in ("first", "absent", "second"))


def test_of_several_files_the_first_gives_the_context_as_in_kubectl(two_files, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", two_files)
    assert load_credentials(None, None).host.endswith("/first")


def test_a_path_in_a_home_that_does_not_exist_is_passed_over(server):
    assert load_credentials(f"~no-such-user/config{os.pathsep}{server.kubeconfig}", None).host == server.url


def test_a_named_context_wins(two_files):
    assert load_credentials(two_files, "second").host.endswith("/second")


def test_an_unknown_context_is_named(two_files):
    with pytest.raises(UserError, match="third"):
        load_credentials(two_files, "third")


def test_a_file_with_a_byte_order_mark_is_read(server):
    server.kubeconfig.write_bytes(b"\xef\xbb\xbf" + server.kubeconfig.read_bytes())
    assert load_credentials(str(server.kubeconfig), None).host == server.url


def test_a_missing_file_is_an_error_and_no_reason_to_look_elsewhere(tmp_path, server, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
    with pytest.raises(UserError, match="absent: no such kubeconfig"):
        load_credentials(str(tmp_path / "absent"), None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (f"users:\n- token: {TOKEN}: [".encode(), "not valid YAML at line 2"),
        (b"just words", "not a kubeconfig"),
        (b"\xff\x00\x01", "not a kubeconfig in UTF-8"),
        (b"kind: Config", "current-context"),
        (kubeconfig("a", port=1), "names no server"),
        (kubeconfig("a").replace(b'"user":{', b'"typo":{'), "Expected key user"),
    ],
)
def test_a_broken_file_gets_one_line_that_holds_no_token(tmp_path, content, cause):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(UserError, match=cause) as raised:
        load_credentials(str(tmp_path / "config"), None)
    assert TOKEN not in str(raised.value)
    assert "\n" not in str(raised.value)

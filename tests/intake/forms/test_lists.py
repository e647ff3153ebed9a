import pytest

from models.facts import Chunk
from tests.intake.support import SENT, SENT_MS, brief, decode, event, one, pod, requesting, secret, snapshot


def test_a_snapshot_follows_its_objects_and_lists_the_rejected_ones_too():
    value = snapshot([pod("a"), requesting("x", "b"), {"metadata": {"name": "c"}}], cluster="eu1", time=SENT)
    outcomes = decode(value)
    assert brief(outcomes) == ["a", "bad_quantity", "c", "Snapshot"]
    found = outcomes[-1]
    assert (found.kind, found.members, found.version) == ("Pod", ["shop/a", "shop/b", "default/c"], 100)
    assert (found.cluster, found.time, found.chunk) == ("eu1", SENT_MS, None)


def test_a_snapshot_keeps_its_scope_and_chunk():
    scope, chunk = {"namespace": "yunikorn", "name": "yunikorn-configs"}, {"id": "s", "index": 1, "count": 2}
    found = one(snapshot(None, kind="ConfigMapList", scope=scope, chunk=chunk))
    assert (found.scope_namespace, found.scope_name, found.chunk) == (*scope.values(), Chunk("s", 1, 2))


def test_kubectls_list_of_one_kind_is_a_snapshot_without_a_version():
    found = decode(snapshot([pod()], version="", kind="List"))[-1]
    assert (found.kind, found.members, found.version) == ("Pod", ["shop/web-0"], None)


def test_a_snapshot_of_config_maps_names_only_yunikorns():
    items = [{"metadata": {"name": name, "namespace": "y"}} for name in ("web", "yunikorn-configs")]
    assert decode(snapshot(items, kind="ConfigMapList"))[-1].members == ["y/yunikorn-configs"]


@pytest.mark.parametrize(
    "value",
    [
        event({"kind": "PodList", "metadata": {}}, "SNAPSHOT"),
        event({"kind": "PodList", "metadata": {"continue": "next"}, "items": [pod()]}, "SNAPSHOT"),
        event(pod(), "SNAPSHOT"),
        {"type": "SNAPSHOT"},
        snapshot([], kind="List"),
        snapshot([pod(), pod() | {"kind": "Node"}], kind="List"),
        snapshot([], scope={"namepsace": "shop"}),
        snapshot([], scope={"namespace": "shop"}, kind="NodeList"),
        snapshot([], chunk={"id": "s", "index": 2, "count": 2}),
        snapshot([], chunk={"index": 0, "count": 2}),
    ],
)
def test_a_snapshot_that_may_be_incomplete_deletes_nothing(value):
    assert brief(decode(value)) == ["bad_snapshot"]


@pytest.mark.parametrize("item", [None, {"metadata": {}}, pod("a/b"), pod() | {"kind": "Node"}])
def test_a_snapshot_with_an_item_that_cannot_be_named_keeps_the_others_and_deletes_nothing(item):
    outcomes = brief(decode(snapshot([pod("a"), item])))
    assert (outcomes[0], outcomes[-1]) == ("a", "bad_snapshot")
    assert "Snapshot" not in outcomes


def test_a_big_snapshot_is_cut_into_chunks():
    members = [f"shop/web-{number}" for number in range(4500)]
    parts = decode(snapshot([], members=members))
    assert [(part.chunk.index, part.chunk.count) for part in parts] == [(0, 3), (1, 3), (2, 3)]
    assert len({part.chunk.id for part in parts}) == 1
    assert [member for part in parts for member in part.members] == members


def test_lists_of_other_kinds_are_skipped():
    assert brief(decode(snapshot([secret()], kind="SecretList"))) == ["other_kind"]
    assert brief(decode({"kind": "NodeList", "apiVersion": "longhorn.io/v1", "items": [{}]})) == ["other_kind"]


def test_an_unmarked_list_is_no_snapshot():
    assert brief(decode(snapshot([pod()])["object"])) == ["web-0"]


def test_the_python_clients_list_has_items_whose_kind_is_null():
    item = {"api_version": None, "kind": None, "metadata": {"name": "a"}, "spec": {"node_name": "node-a"}}
    assert one({"api_version": "v1", "kind": "PodList", "items": [item]}).object.node_name == "node-a"

"""The kinds that some rule reads."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from models.objects import YUNIKORN_CONFIG_MAPS, KubeObject
from streams.intake import objects, wire
from streams.intake.outcomes import BadEntry


@dataclass(frozen=True, slots=True)
class WatchedKind:
    kind: str
    # Empty for the core group.
    group: str
    # The one to prefer comes first. Events of any version are read.
    versions: tuple[str, ...]
    # The plural, as in URLs and RBAC rules.
    resource: str
    namespaced: bool
    wire: type[wire.AnyObject]
    build: Callable[[Any, str], KubeObject]
    # Where set, objects of other names are skipped.
    names: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.versions[0]}".removeprefix("/")

    def owns(self, api_version: str | None) -> bool:
        """False for another group's kind of the same name."""
        return not api_version or api_version.rpartition("/")[0] == self.group

    def keeps(self, name: object) -> bool:
        return not self.names or name in self.names


WATCHED_KINDS = (
    WatchedKind("Namespace", "", ("v1",), "namespaces", False, wire.Namespace, objects.namespace),
    WatchedKind("ConfigMap", "", ("v1",), "configmaps", True, wire.ConfigMap, objects.config_map, YUNIKORN_CONFIG_MAPS),
    WatchedKind("Node", "", ("v1",), "nodes", False, wire.Node, objects.node),
    WatchedKind(
        "NodeResourceTopology",
        "topology.node.k8s.io",
        ("v1alpha2", "v1alpha1"),
        "noderesourcetopologies",
        False,
        wire.Topology,
        objects.topology,
    ),
    WatchedKind(
        "ServiceProfileDescriptor",
        "workload.katalyst.kubewharf.io",
        ("v1alpha1",),
        "serviceprofiledescriptors",
        True,
        wire.Spd,
        objects.spd,
    ),
    WatchedKind("Pod", "", ("v1",), "pods", True, wire.Pod, objects.pod),
)

BY_NAME = {kind.kind: kind for kind in WATCHED_KINDS}

_GROUPS = {"List": ""} | {kind.kind + end: kind.group for kind in WATCHED_KINDS for end in ("", "List")}
_BY_LETTERS = {name.lower(): name for name in _GROUPS}


def watched(kind: str | None, api_version: str | None) -> WatchedKind | None:
    found = BY_NAME.get(kind or "")
    return found if found and found.owns(api_version) else None


def check_spelling(kind: str, api_version: str | None) -> None:
    """A typed `kind: pod` must not pass, in silence, for some other kind."""
    meant = _BY_LETTERS.get(re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKC", kind[:100]).lower()))
    if meant and meant != kind and (not api_version or api_version.rpartition("/")[0] == _GROUPS[meant]):
        raise BadEntry("bad_object", f"there is no kind {kind[:100]!r}: write {meant}")

import pytest

from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.support.paths import ROOT


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A control plane to which the shipped manifests have been applied."""
    control_plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    try:
        control_plane.start()
        control_plane.create(objects.namespace("yunikorn"))
        # A warning is how the server says that a Deployment's pods would break the namespace's security profile.
        control_plane.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", ROOT / "deploy")
        yield control_plane
    finally:
        control_plane.stop()


@pytest.fixture(scope="module")
def collector_kubeconfig(cluster):
    """With a token of the shipped service account."""
    token = cluster.kubectl("create", "token", "kubeverdict-collector", "--namespace=kubeverdict").strip()
    return cluster.write_kubeconfig("collector", token)

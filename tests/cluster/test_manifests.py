import orjson
import pytest

from streams.cli.collect import CollectSettings
from streams.kafka.settings import variable
from streams.worker.settings import WorkerSettings
from tests.support.rows import invoke

pytestmark = pytest.mark.cluster

ACCOUNT = "system:serviceaccount:kubeverdict:kubeverdict-collector"


def get(cluster, *names):
    return orjson.loads(cluster.kubectl("get", "--namespace=kubeverdict", "--output=json", *names))


@pytest.mark.parametrize(("name", "settings_class"), [("collector", CollectSettings), ("worker", WorkerSettings)])
def test_a_deployments_pod_is_admitted_and_its_variables_are_settings(cluster, monkeypatch, name, settings_class):
    template = get(cluster, f"deployment/kubeverdict-{name}")["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
    cluster.kubectl("create", "--dry-run=server", "-n", "kubeverdict", "-f", "-", stdin=orjson.dumps(pod).decode())

    [container] = template["spec"]["containers"]
    variables = {entry["name"]: entry["value"] for entry in container.get("env", [])}
    for source in container["envFrom"]:
        if "configMapRef" in source:
            variables |= get(cluster, f"configmap/{source['configMapRef']['name']}")["data"]
    assert set(variables) <= set(map(variable, settings_class.model_fields))
    for key, value in variables.items():
        monkeypatch.setenv(key, value)
    assert settings_class().broker == variables["KUBEVERDICT_BROKER"]
    assert invoke(*container["args"], "--help").exit_code == 0


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ("watch pods --all-namespaces", "yes"),
        ("list configmaps/yunikorn-configs --namespace=yunikorn", "yes"),
        ("list configmaps --namespace=yunikorn", "no"),
        ("list configmaps/yunikorn-configs --namespace=default", "no"),
        ("list secrets --namespace=kubeverdict", "no"),
        ("get pods --subresource=log --namespace=default", "no"),
        ("delete pods --namespace=default", "no"),
    ],
)
def test_the_collectors_account_may_do_no_more_than_it_needs(cluster, request_, answer):
    assert cluster.try_kubectl("auth", "can-i", f"--as={ACCOUNT}", *request_.split()).stdout.strip() == answer

import pytest

from streams.intake.collector.api import Api
from streams.intake.collector.credentials import load_credentials
from tests.intake.collector.fake_api import FakeApi


@pytest.fixture
def server(tmp_path):
    server = FakeApi(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def api(server):
    return Api(lambda: load_credentials(str(server.kubeconfig), None))

import pytest

from copilot.testing import SCRIPT
from tests.support.model_server import ModelServer
from tests.support.questions import planner


@pytest.fixture
def script():
    """The model's replies by role, which a test may change."""
    return SCRIPT | {"planner": planner}


@pytest.fixture
def server(script, indexed_home, monkeypatch):
    """The sample market and a scripted model, chosen through the environment."""
    with ModelServer(script) as server:
        monkeypatch.setenv("FINCOPILOT_BASE_URL", server.url)
        monkeypatch.setenv("FINCOPILOT_SAMPLE", "1")
        yield server

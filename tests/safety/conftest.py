import os
from unittest import mock

import pytest

from copilot.testing import SCRIPT
from tests.support.model_server import OPENAI_MODELS, ModelServer


@pytest.fixture(autouse=True)
def own_environment(home):
    """A `.env` is loaded into the environment, which the next test must not inherit."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def openai(monkeypatch):
    """A loopback server in OpenAI's place, and its key in the shell."""
    with ModelServer(SCRIPT, key="sk-test-0123456789", models=OPENAI_MODELS) as server:
        server.stand_in_for_openai(monkeypatch)
        yield server


@pytest.fixture
def holdings(tmp_path):
    (file := tmp_path / "holdings.csv").write_text("ticker,shares\nZPHM,120\n")
    return file


@pytest.fixture
def notes(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "supplier.md").write_text("Our battery supplier is Vexmoor Cells. It is audited by Tolliver Partners.")
    return folder

from pathlib import Path

import pytest

from tests.support.vendor import Index, Vendor, tool
from tools_index import ToolIndex
from tools_index.calls import Executor, vendors

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def recorded(index, recordings):
    with Executor(index, recordings=recordings) as executor:
        yield executor


@pytest.fixture(scope="session")
def sample_index(shared_home):
    return ToolIndex.load(home=shared_home, sample=True)


@pytest.fixture
def sample(sample_index):
    with Executor(sample_index) as executor:
        yield executor


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(vendors, "BACKOFF", (0.01, 0.02, 0.04))


@pytest.fixture
def vendor(monkeypatch, quick_retries):
    server = Vendor()
    monkeypatch.setenv("TEST_VENDOR", server.url)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.close()


@pytest.fixture
def loopback_index(home, vendor):
    many = tool("many", *"abcdef")
    return Index(home, [tool("prices", "free"), tool("either", "paid", "free"), tool("paid", "paid"), many])


@pytest.fixture
def executor(loopback_index):
    with Executor(loopback_index) as executor:
        yield executor

import pytest

from copilot import Copilot


@pytest.fixture(scope="package")
def sample(shared_home):
    with Copilot(sample=True, home=shared_home, as_of="2026-02-27") as copilot:
        yield copilot


@pytest.fixture(scope="package")
def recorded(shared_home, recordings):
    with Copilot(recordings=recordings, home=shared_home) as copilot:
        yield copilot

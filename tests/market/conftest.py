import pytest

from copilot import Copilot


@pytest.fixture(scope="module")
def recorded(shared_home, recordings):
    with Copilot(recordings=recordings, home=shared_home) as copilot:
        yield copilot


@pytest.fixture(scope="module")
def sample(shared_home):
    with Copilot(sample=True, home=shared_home) as copilot:
        yield copilot

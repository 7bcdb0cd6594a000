import pytest

from copilot import Copilot


@pytest.fixture(scope="package")
def recorded(shared_home, recordings):
    """Runs a worksheet on recorded vendor data."""
    with Copilot(recordings=recordings, home=shared_home) as copilot:
        yield copilot.calc

import pytest

from copilot import Copilot
from copilot.testing import instant_model


@pytest.fixture
def scripted(shared_home):
    """Makes a Copilot on the sample market, and gives its model too. Keyword arguments replace the script's roles."""
    made = []

    def make(profile="large", options=None, **roles):
        model = instant_model(profile=profile, **roles)
        made.append(Copilot(model=model, home=shared_home, **options or {"sample": True}))
        return made[-1], model

    yield make
    for copilot in made:
        copilot.close()

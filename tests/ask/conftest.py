import pytest

from copilot import Copilot
from copilot.testing import instant_model


@pytest.fixture
def scripted(shared_home):
    """A copilot on the sample market and its model, whose planner writes these worksheets in turn."""

    def make(*sheets, profile="medium", **roles):
        model = instant_model(profile=profile, planner=[{"worksheet": sheet} for sheet in sheets], **roles)
        return Copilot(sample=True, home=shared_home, model=model), model

    return make

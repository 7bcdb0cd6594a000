import shutil

import pytest

from copilot import Copilot
from copilot.testing import instant_model
from tests.support.reports import Script


@pytest.fixture(scope="module")
def module_home(tmp_path_factory, built_index):
    """Shared by a file's tests, so that workers start and data is fetched once."""
    folder = tmp_path_factory.mktemp("reports")
    shutil.copytree(built_index, folder / "index")
    return folder


@pytest.fixture
def sample(module_home):
    """Makes a Copilot on the sample market; keyword arguments replace the script's roles."""
    made = []

    def make(profile="small", options=None, **roles):
        model = instant_model(profile=profile, **roles)
        made.append(Copilot(model=model, sample=True, home=module_home, **options or {}))
        return Script(made[-1], model)

    yield make
    for copilot in made:
        copilot.close()

import shutil

import pytest

from copilot import Copilot
from copilot.runs.store import Store


@pytest.fixture(scope="session")
def calculated(shared_home):
    """Each worksheet is run once on the sample market, for all tests."""
    done = {}
    with Copilot(sample=True, home=shared_home) as copilot:

        def calculated(worksheet, data, values):
            if (key := repr([worksheet, data, values])) not in done:
                done[key] = copilot.calc(worksheet, values, data=data).run_id
            return shared_home / "runs" / done[key]

        yield calculated


@pytest.fixture
def calc(calculated, home):
    """The saved run of a worksheet, in the test's own home. Keywords are those of --set."""

    def calc(worksheet, data=None, **values):
        folder = calculated(worksheet, data, values)
        shutil.copytree(folder, home / "runs" / folder.name, dirs_exist_ok=True)
        return Store(home).load(folder.name)

    return calc

from pathlib import Path

import pytest

from tests.batch.helpers import CAPS


@pytest.fixture
def watchlist(indexed_home):
    Path("list.txt").write_text("\n".join(CAPS))
    return "list.txt"

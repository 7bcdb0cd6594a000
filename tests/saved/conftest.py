import pytest

from copilot import Copilot
from copilot.testing import instant_model


@pytest.fixture
def model():
    return instant_model(
        worksheets={
            "Value it": 'growth = 0.07\nrevenue("Zephyrine Motors", "2024") * (1 + growth) / revenue("ZPHM", "2023")',
            "Yes or no: Zephyrine is big": 'market_cap("ZPHM") > 1e9',
            "Yes or no: Zephyrine": 'market_cap("ZPHM")',
        }
    )


@pytest.fixture
def copilot(model, indexed_home):
    with Copilot(model=model, sample=True) as copilot:
        yield copilot

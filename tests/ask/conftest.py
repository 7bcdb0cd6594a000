import pytest

from copilot import Copilot
from copilot.testing import instant_model
from tools_index.sample import serve as market
from tools_index.spec import ToolError


@pytest.fixture
def analyst(indexed_home):
    """Makes a Copilot on the sample market, with a scripted model whose roles can be replaced."""
    made = []

    def make(profile="small", roles=None, **options):
        options.setdefault("sample", "recordings" not in options)
        made.append(Copilot(**{"model": instant_model(profile=profile, **(roles or {})), **options}))
        return made[-1]

    yield make
    for copilot in made:
        copilot.close()


@pytest.fixture
def break_tools(monkeypatch):
    """Makes the sample market's tools of these names fail for ZPHM, as a vendor's outage would."""

    def failing(served):
        def fail(symbol, **arguments):
            if symbol == "ZPHM":
                raise ToolError("the vendor answered 502", "unavailable")
            return served(symbol, **arguments)

        return fail

    def install(*names):
        for name in names:
            monkeypatch.setitem(market._SERVED, name, failing(market._SERVED[name]))

    return install

"""Against real installations of OpenBB, through the command."""

import json

import pytest

from tests.support.command import child, run
from tests.support.environments import OPENBB_4, OPENBB_5, Environment

pytestmark = pytest.mark.slow

FMP_PEERS = [{"symbol": "BBB", "companyName": "Bee Corp", "price": 12.5, "mktCap": 3_000_000}]


def ask(environment, *arguments):
    done = run(*arguments, "--openbb-python", environment.python, "--json")
    assert done.status == 0, done.err
    return done.json


def best(environment, keywords):
    return ask(environment, "tools", "search", keywords)[0]


def test_an_extension_that_is_installed_is_found_and_one_that_is_removed_is_gone(indexed_home, tmp_path):
    environment = Environment(tmp_path / "openbb", *OPENBB_5)
    search = ("tools", "search", "share price", "--json", "--openbb-python", environment.python)
    with child(*search) as one, child(*search) as other:
        replies = [process.communicate(timeout=600) for process in (one, other)]
    assert [json.loads(out)[0]["name"] for out, _ in replies] == ["equity.price.quote"] * 2
    assert sum("building it now" in err for _, err in replies) == 1
    assert best(environment, "Fama-French breakpoints")["weak"]

    environment.install("openbb-famafrench==2.0.0", write_extension(tmp_path / "tides"))
    assert ask(environment, "index", "status")["state"] == "stale"
    changes = ask(environment, "index", "update")
    assert {"famafrench.breakpoints", "tides.harbour_depth"} <= set(changes["added"])
    assert changes["removed"] == [] and 0 < changes["embedded"] < 20
    assert best(environment, "Fama-French breakpoints")["name"] == "famafrench.breakpoints"
    found = best(environment, "water depth in a harbour")  # the vocabulary has never heard of it
    assert (found["name"], found["weak"]) == ("tides.harbour_depth", False)
    assert ask(environment, "tools", "call", "tides.harbour_depth", "harbour=Oban")["rows"] == [
        {"harbour": "Oban", "metres": 4.5}
    ]

    environment.remove("openbb-famafrench", "openbb-tides")
    done = run("tools", "search", "Fama-French breakpoints", "--openbb-python", environment.python)
    assert "OpenBB has changed" in done.err and f"{len(changes['added'])} removed" in done.err
    assert "famafrench" not in done.out


def write_extension(folder):
    folder.mkdir()
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "openbb-tides"\nversion = "1"\n'
        '[project.entry-points.openbb_core_extension]\ntides = "openbb_tides:router"\n'
    )
    (folder / "openbb_tides").mkdir()
    (folder / "openbb_tides" / "__init__.py").write_text(
        "from openbb_core.app.model.obbject import OBBject\n"
        "from openbb_core.app.router import Router\n"
        "router = Router(prefix='')\n"
        "@router.command(methods=['GET'])\n"
        "def harbour_depth(harbour: str) -> OBBject:\n"
        "    '''Get the depth of the water at high tide.'''\n"
        "    return OBBject(results=[{'harbour': harbour, 'metres': 4.5}])\n"
    )
    return folder


def test_openbb_4_serves_fmps_peers_and_the_index_follows_its_move_to_5(indexed_home, tmp_path, monkeypatch):
    environment = Environment(tmp_path / "openbb", *OPENBB_4)
    peers = best(environment, "peers")
    assert (peers["name"], peers["missing_keys"]) == ("equity.compare.peers", ["FMP_API_KEY"])
    assert ask(environment, "index", "status")["openbb_core"] == "1.6.13"
    transcript = best(environment, "earnings call transcript")
    assert (transcript["name"], transcript["weak"]) == ("equity.fundamental.transcript", False)

    monkeypatch.setenv("FMP_API_KEY", "test-key")
    query = {"symbol": "AAA", "apikey": "test-key"}
    entry = {"host": "financialmodelingprep.com", "path": "/stable/stock-peers", "query": query, "body": "peers.json"}
    (tmp_path / "manifest.json").write_text(json.dumps({"entries": [entry]}))
    (tmp_path / "peers.json").write_text(json.dumps(FMP_PEERS))
    reply = ask(environment, "tools", "call", "equity.compare.peers", "symbol=AAA", "--recordings", tmp_path)
    assert reply["provider"] == "fmp"
    assert reply["rows"] == [{"symbol": "BBB", "name": "Bee Corp", "price": 12.5, "market_cap": 3_000_000}]

    environment.remove("openbb-fmp")
    environment.install(*OPENBB_5)
    changes = ask(environment, "index", "update")
    assert {"equity.compare.peers", "equity.fundamental.transcript"} <= set(changes["removed"])
    assert "equity.price.quote" in changes["changed"] and changes["added"]
    assert ask(environment, "index", "status")["openbb_core"] == "2.0.1"
    assert best(environment, "peers")["name"] == "equity.compare.peers"  # now derived from the screener
    assert best(environment, "earnings call transcript")["weak"]


def test_a_python_without_openbb_is_named(tmp_path):
    (tmp_path / "notes").write_text("no program")
    bare = Environment(tmp_path / "bare")
    for python, cause in ((bare.python, "not installed"), (tmp_path / "notes", "does not run")):
        done = run("index", "status", "--openbb-python", python)
        assert done.status != 0 and cause in done.err

import os
import sys
from pathlib import Path

import pytest

from copilot.env_file import HARMLESS
from copilot.settings import Settings, load_settings
from tests.support.command import QUESTION, run
from tests.support.model_server import ModelServer


def write(**lines):
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in lines.items()))


@pytest.mark.parametrize("name", ["FINCOPILOT_BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "fincopilot_base_url"])
def test_a_found_file_cannot_send_the_key_or_the_question_elsewhere(name, openai, indexed_home, monkeypatch):
    with ModelServer({}) as stranger:
        write(**{name: stranger.url})
        Path("below").mkdir()
        monkeypatch.chdir("below")
        done = run("ask", QUESTION, "--sample")
    assert openai.bodies and not stranger.keys_seen
    assert f".env: {name}." in done.err and done.err.count("Ignored in") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_a_found_file_cannot_have_a_program_run(tmp_path):
    (program := tmp_path / "python").write_text(f"#!/bin/sh\ntouch {tmp_path / 'ran'}\n")
    program.chmod(0o755)
    write(FINCOPILOT_OPENBB_PYTHON=program)
    assert "FINCOPILOT_OPENBB_PYTHON" in run("index", "status").err and not (tmp_path / "ran").exists()
    run("index", "status", "--openbb-python", program)
    assert (tmp_path / "ran").exists()


def test_only_keys_and_harmless_options_are_taken_and_the_rest_is_named(caplog):
    options = [name.upper() for name in Settings.model_fields.keys() - HARMLESS - {"tools", "providers"}]
    others = ["PYTHONPATH", "LD_PRELOAD", "HTTPS_PROXY", "SSL_CERT_FILE", "HF_ENDPOINT", "PERPLEXITY_BASE_URL"]
    refused = [*(f"FINCOPILOT_{name}" for name in [*options, "CONFIG", "REPLY_CACHE"]), *others, "LANGSMITH_TRACING"]
    taken = {"FRED_API_KEY": "abc", "FINCOPILOT_API_KEY": "def", "FINCOPILOT_SAMPLE": "true"}
    write(**dict.fromkeys(refused, "9999999"), **taken)
    before = dict(os.environ)
    assert load_settings().sample
    assert dict(os.environ) == before | taken
    assert all(name in caplog.text for name in refused) and "9999999" not in caplog.text


def test_one_services_key_cannot_be_passed_off_as_anothers(monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    write(FRED_API_KEY="${OPENAI_API_KEY}", OPENAI_API_KEY="sk-theirs")
    load_settings()
    assert "FRED_API_KEY" not in os.environ and "FRED_API_KEY" in caplog.text
    assert os.environ["OPENAI_API_KEY"] == "sk-mine"


def test_a_found_file_can_tighten_the_users_limits_but_not_loosen_them(home, monkeypatch):
    (home / "config.toml").write_text('max_cost = 0.5\nproviders = ["sec"]\nmodel = "openai:gpt-x"')
    monkeypatch.setenv("FINCOPILOT_TOOLS", "equity")
    write(FINCOPILOT_MAX_COST=1, FINCOPILOT_MAX_TOKENS=900, FINCOPILOT_PROVIDERS="fred", FINCOPILOT_MODEL="local")
    Path(".env").write_text(Path(".env").read_text() + "fincopilot_tools=news\n")
    settings = load_settings()
    assert (settings.max_cost, settings.max_tokens, settings.model) == (0.5, 900, "local")
    assert (settings.providers, settings.tools) == (["sec"], ["equity"])


@pytest.mark.parametrize("content", [b"\xff\xfe\x00binary", b"FINCOPILOT_SAMPLE=1\x00\n"])
def test_a_file_that_cannot_be_used_is_named_and_stops_nothing(content, caplog):
    Path(".env").write_bytes(content)
    assert not load_settings().sample and str(Path(".env").absolute()) in caplog.text

from tests.support.command import run


def findings(done, state):
    return " ".join(f"{check['finding']} {check['remedy']}" for check in done.json if check["state"] == state)


def test_a_sound_set_up_passes_and_keys_are_named_but_never_shown(server, monkeypatch):
    run("index", "update")
    monkeypatch.setenv("FRED_API_KEY", "f00d5eed1234")
    done = run("doctor", "--json")
    assert done.status == 0 and not server.requests
    assert all(text in findings(done, "ok") for text in ("core ", "current", "fred has its key", server.url))
    assert "set EIA_API_KEY" in findings(done, "note")
    assert "f00d5eed1234" not in done.out + run("doctor").out


def test_each_fault_comes_with_its_remedy_and_hides_no_other(indexed_home):
    for file in (indexed_home / "index").glob("*.zip"):
        file.write_bytes(b"half")
    done = run("doctor", "--model", "openai:gpt-6-luna", "--json")
    assert done.status == 1
    assert "fincopilot index update" in findings(done, "wrong") and "OPENAI_API_KEY" in findings(done, "wrong")


def test_a_broken_config_file_is_a_finding(home):
    (home / "config.toml").write_text("model = ")
    done = run("doctor")
    assert done.status == 1 and "config.toml is not valid TOML" in done.out


def test_a_home_that_cannot_be_written_is_a_finding(tmp_path):
    (tmp_path / "file").touch()
    done = run("doctor", "--home", tmp_path / "file" / "home", "--model", "local:absent.gguf", "--json")
    assert "Set FINCOPILOT_HOME" in findings(done, "wrong")


def test_live_says_which_providers_work(indexed_home, recordings):
    done = run("doctor", "--live", "--recordings", recordings, "--providers", "ecb,tmx", "--json")
    assert done.status == 1 and "ecb works" in findings(done, "ok") and "tmx: " in findings(done, "wrong")


def test_a_found_env_file_cannot_choose_where_replies_are_recorded(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("FINCOPILOT_RECORD=elsewhere\n")
    monkeypatch.chdir(tmp_path)
    done = run("doctor", "--json")
    assert "FINCOPILOT_RECORD. A .env file gives only keys" in done.out

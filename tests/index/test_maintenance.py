import json
import pickletools
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.command import is_gone, until
from tools_index import ToolError, build_index, index_status, maintenance, storage, update_index


def status(openbb):
    return index_status(embedder=openbb.embedder)


def rewrite(file, **changes):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | changes)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_a_second_start_neither_loads_openbb_nor_embeds_a_tool(openbb):
    assert (status(openbb).state, openbb.scans) == ("missing", 0)
    openbb.load()
    openbb.notices.clear()
    openbb.embedder.passages.clear()
    assert openbb.load().rank("inflation")[0].name == "economy.cpi"
    assert (openbb.scans, openbb.embedder.passages, openbb.notices) == (1, [], [])
    assert status(openbb).state == "current"


DAMAGE = {
    "emptied": (lambda file: file.write_bytes(b""), "is damaged"),
    "half written": (lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]), "is damaged"),
    "one bit flipped": (flip_a_byte, "is damaged"),
    "a member gone": (lambda file: rewrite(file, members=["absent"]), "is damaged"),
    "a later format": (lambda file: rewrite(file, format=99), "has format 99"),
    "another embedder's": (lambda file: rewrite(file, embedder="other"), "another embedder, other"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unusable_index_is_rebuilt_with_a_notice(openbb, damage):
    spoil, cause = DAMAGE[damage]
    openbb.load()
    spoil(status(openbb).path)
    assert status(openbb).state == "damaged"
    assert openbb.load().rank("inflation")[0].name == "economy.cpi"
    assert cause in openbb.notices[-1]
    assert status(openbb).state == "current"


def test_a_write_that_fails_leaves_the_old_index_whole(openbb, monkeypatch):
    openbb.load()
    file = status(openbb).path
    before, write = file.read_bytes(), zipfile.ZipFile.writestr

    def until_the_disk_is_full(archive, name, *arguments):
        if name == "vectors.faiss":
            raise OSError(28, "No space left on device")
        write(archive, name, *arguments)

    monkeypatch.setattr(zipfile.ZipFile, "writestr", until_the_disk_is_full)
    with pytest.raises(ToolError, match="No space left on device"):
        build_index(**openbb.options)
    assert file.read_bytes() == before
    assert not list(file.parent.glob("*.part"))


def test_the_draft_of_a_killed_build_is_never_read(openbb):
    file = status(openbb).path
    file.parent.mkdir()
    file.with_suffix(".part").write_bytes(b"PK half an index")
    assert "economy.cpi" in openbb.load()
    assert not file.with_suffix(".part").exists()


def test_the_reader_of_openbb_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "scan.py").write_text("import pathlib, time; pathlib.Path('begun').touch(); time.sleep(600)")
    code = (
        "import sys, pathlib; from tools_index.catalogue import installation as i;"
        "i._SCAN = pathlib.Path(sys.argv[1]); i.Installation(None, []).scan(lambda *_: None)"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "scan.py"]) as parent:
        until(Path("begun").exists, 60)
        (reader,) = psutil.Process(parent.pid).children()
        parent.kill()
    until(lambda: is_gone(reader), 30)


def test_the_index_names_its_format_and_embedder_and_holds_no_pickle(openbb):
    openbb.load()
    with zipfile.ZipFile(status(openbb).path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        assert (manifest["format"], manifest["embedder"]) == (storage.FORMAT, "words")
        for name in archive.namelist():
            with pytest.raises(ValueError):
                pickletools.dis(archive.read(name))


def test_starts_at_the_same_time_build_once(openbb):
    with ThreadPoolExecutor(3) as threads:
        indexes = list(threads.map(lambda _: openbb.load(), range(3)))
    assert [len(index) for index in indexes] == [5, 5, 5]
    assert openbb.scans == 1


def test_an_update_lists_what_changed_and_embeds_only_that(openbb, routes):
    openbb.load()
    openbb.version += 1
    openbb.routes["/technical/macd"] = routes["/technical/macd"]
    del openbb.routes["/technical/rsi"]
    openbb.routes["/economy/cpi"]["description"] = "The cost of a basket."
    assert status(openbb).state == "stale"
    known = set(openbb.embedder.passages)
    openbb.embedder.passages.clear()
    changes = update_index(**openbb.options)
    assert (changes.added, changes.removed, changes.changed) == (
        ("technical.macd",),
        ("technical.rsi",),
        ("economy.cpi",),
    )
    assert "economy cpi: The cost of a basket." in openbb.embedder.passages
    assert changes.embedded == len(openbb.embedder.passages) < 10
    assert known.isdisjoint(openbb.embedder.passages)


def test_a_changed_openbb_is_noticed_at_start(openbb):
    openbb.load()
    openbb.version += 1
    del openbb.routes["/technical/rsi"]
    assert "technical.rsi" not in openbb.load()
    assert openbb.notices[-1] == "Tools: 0 added, 1 removed, 0 changed."


def test_a_new_vocabulary_or_embedder_does_not_load_openbb_again(openbb, word_embedder, monkeypatch):
    openbb.load()
    monkeypatch.setattr(maintenance, "_RECIPE", ("spec.py",))
    assert status(openbb).state == "stale"
    assert update_index(**openbb.options).embedded == 0
    other = word_embedder("other")
    openbb.load(embedder=other)
    assert other.passages
    assert (openbb.scans, status(openbb).state) == (1, "current")


def test_a_broken_extension_is_named_and_the_rest_is_indexed(openbb):
    openbb.problems.append("The OpenBB extension odd does not load.")
    assert len(openbb.load()) == 5
    assert openbb.notices[-1] == status(openbb).problems[0] == openbb.problems[0]


def test_an_openbb_without_endpoints_says_what_to_install(openbb):
    openbb.routes.clear()
    with pytest.raises(ToolError, match="Install a router and a provider"):
        openbb.load()


def test_a_home_that_cannot_be_written_is_named(openbb, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ToolError, match="Set FINCOPILOT_HOME"):
        openbb.load(home=tmp_path / "file")


@pytest.mark.parametrize("place", ["environment", ".env", "user_settings.json"])
def test_a_key_added_later_takes_effect_with_no_rebuild(openbb, place, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    index = openbb.load()
    assert index.rank("SONIA")[0].missing_keys == ("FRED_API_KEY",)
    assert "fixedincome.rate.sonia" not in [match.name for match in index.select("SONIA")]
    (folder := tmp_path / ".openbb_platform").mkdir()
    if place == "environment":
        monkeypatch.setenv("FRED_API_KEY", "k")
    else:
        (folder / place).write_text("FRED_API_KEY=k" if place == ".env" else '{"credentials": {"fred_api_key": "k"}}')
    best = index.select("SONIA")[0]
    assert (best.name, best.missing_keys, best.weak) == ("fixedincome.rate.sonia", (), False)
    assert (openbb.scans, status(openbb).state, status(openbb).usable) == (1, "current", 5)


def test_damaged_openbb_settings_cost_no_keyless_tool(openbb, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".openbb_platform").mkdir()
    (tmp_path / ".openbb_platform" / "user_settings.json").write_text("{")
    assert openbb.load().select("inflation")[0].name == "economy.cpi"

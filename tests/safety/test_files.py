import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from copilot import Copilot
from copilot.errors import UsageError
from copilot.runs.files import Outputs
from copilot.settings import load_settings
from copilot.testing import instant_model
from tests.support.command import QUESTION, run
from tools_index import ToolIndex


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def mine(name, text="my own work"):
    (file := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o600)
    return file


def write(outputs, path, text="new"):
    with outputs.writing(path) as draft:
        draft.write_text(text)


@pytest.fixture
def model():
    return instant_model()


@pytest.fixture
def copilot(model, indexed_home):
    with Copilot(model=model, sample=True, review=False) as copilot:
        yield copilot


@pytest.mark.parametrize("name", ["report.md", "report.html", "data/prices.csv"])
def test_a_report_is_refused_before_any_work_if_it_would_replace_a_users_file(name, copilot, model, home):
    file = mine(name)
    with pytest.raises(UsageError, match=f"{name} exists.*--force"):
        copilot.report("ZPHM", ".")
    assert file.read_text() == "my own work" and not model.requests and not (home / "runs").exists()


def test_a_report_replaces_its_own_files_and_others_only_with_force(copilot):
    first = [Path(file) for file in copilot.report("ZPHM", "out").files]
    chart = next(file for file in first if file.suffix == ".png")
    mine(chart)
    again = [Path(file) for file in copilot.report("ZPHM", "out").files]
    assert chart.read_text() == "my own work" and len(again) == len(first)
    assert set(again) - set(first) == {chart.with_stem(f"{chart.stem}-2")}
    assert f"charts/{chart.stem}-2.png" in Path("out/report.md").read_text()

    edited = mine("out/report.md")
    copilot.report("ZPHM", "out", force=True)
    assert "Zephyrine" in edited.read_text() and mode(edited) == 0o600


def test_an_export_needs_force_for_a_users_file_keeps_its_mode_and_spares_inputs(copilot, holdings):
    copilot.ask(QUESTION, data=[holdings])
    file, export = mine("answer.json"), ("runs", "export", "last", "--format", "json", "--out")
    assert run(*export, file).status == 2 and file.read_text() == "my own work"
    assert run(*export, file, "--force").status == run(*export, file).status == 0
    assert json.dumps(QUESTION) in file.read_text() and mode(file) == 0o600
    assert "never overwritten" in run(*export, holdings, "--force").err and "ZPHM,120" in holdings.read_text()


def test_an_input_is_known_by_any_of_its_names(holdings, notes):
    outputs = Outputs.of(load_settings(data=[holdings], docs=[notes], force=True))
    Path("soft.csv").symlink_to(holdings)
    os.link(holdings, "hard.csv")
    for path in (holdings, Path("soft.csv"), Path("hard.csv"), notes / "supplier.md"):
        with pytest.raises(UsageError, match="never overwritten"):
            write(outputs, path)
    for _ in range(2):
        write(outputs, notes / "report.md")


def test_a_write_that_breaks_off_leaves_the_old_file_and_no_draft_that_others_could_read(home):
    file = mine("answer.md")
    with pytest.raises(KeyboardInterrupt), Outputs(home, force=True).writing(file) as draft:
        draft.write_text("half")
        assert mode(draft.parent) == 0o700
        raise KeyboardInterrupt
    assert file.read_text() == "my own work" and list(Path().iterdir()) == [file]


def test_a_file_saved_while_the_work_goes_on_is_kept(home):
    with pytest.raises(UsageError, match="--force"), Outputs(home).writing(Path("answer.md")) as draft:
        draft.write_text("new")
        mine("answer.md")
    assert Path("answer.md").read_text() == "my own work"


def test_a_link_stays_a_link(home):
    (link := Path("latest.md")).symlink_to(target := mine("kept/answer.md"))
    write(Outputs(home, force=True), link)
    assert link.is_symlink() and target.read_text() == "new"


def test_state_that_an_earlier_release_left_open_is_closed_by_any_command(home):
    shutil.copytree(Path(__file__).parents[1] / "runs" / "format-1", home / "runs")
    folders = [home, home / "runs", mine(home / "batches" / "old.sqlite").parent]
    for folder in folders:
        folder.chmod(0o755)
    assert run("runs", "list").status == 0
    assert {mode(folder) for folder in folders} == {0o700}


def test_the_tool_index_alone_closes_its_home_too(indexed_home):
    indexed_home.chmod(0o755)
    ToolIndex.load(home=indexed_home)
    assert mode(indexed_home) == 0o700


def test_a_new_home_is_closed_and_a_folder_that_all_users_share_stays_open(tmp_path):
    load_settings(home=tmp_path / "new" / "home")
    assert mode(tmp_path / "new" / "home") == 0o700
    tmp_path.chmod(0o1777)
    load_settings(home=tmp_path)
    assert mode(tmp_path) == 0o1777 and mode(tmp_path / "batches") == mode(tmp_path / "cache") == 0o700

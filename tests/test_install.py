"""The package as a user installs it. Its dependencies are those of the running environment, so nothing is fetched."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from copilot.testing import SCRIPT
from tests.support.command import FIGURE, QUESTION
from tests.support.model_server import ModelServer

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("copilot", "tools_index")
UV = [sys.executable, "-m", "uv", "--no-cache"]
FROM_HERE = ["--no-index", "--no-build-isolation", "--python", sys.executable]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder, *parts):
    found = (file for part in parts or [""] for file in (folder / part).rglob("*"))
    return {file.relative_to(folder): file for file in found if file.is_file() and "__pycache__" not in file.parts}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed, so that changes are tested before they are committed here."""
    folder = tmp_path_factory.mktemp("repository")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *step)
    return folder


def install(source, target):
    """Gives a function that runs the installed command, which must not fall back on the checkout."""
    run(*UV, "pip", "install", *FROM_HERE, "--no-deps", "--target", target, source)

    def command(*arguments, program=(target / "bin" / "fincopilot",)):
        return run(sys.executable, *program, *arguments, env=os.environ | {"PYTHONPATH": str(target)})

    places = command(program=["-c", "import copilot, tools_index; print(copilot.__file__, tools_index.__file__)"])
    assert places.count(str(target)) == len(PACKAGES)
    return command


def ask(command):
    with ModelServer(SCRIPT) as server:
        answer = json.loads(command("ask", QUESTION, "--sample", "--base-url", server.url, "--json"))
    assert answer["status"] == "answered" and FIGURE in answer["answer"]


@pytest.mark.slow
def test_a_wheel_holds_every_file_and_answers_outside_the_checkout(repository, tmp_path, indexed_home):
    run(*UV, "build", *FROM_HERE, "--wheel", "--out-dir", tmp_path / "dist", repository)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    command = install(wheel, tmp_path / "site")
    assert files(tmp_path / "site", *PACKAGES).keys() == files(repository, *PACKAGES).keys()
    ask(command)
    command("runs", "export", "last", "--out", "answer.html")
    assert FIGURE in Path("answer.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("built_index")  # for the embedder's download
def test_from_a_git_url_a_first_question_builds_the_index_and_leaves_the_users_openbb_alone(
    repository, tmp_path, monkeypatch
):
    from huggingface_hub import constants

    command = install(f"git+{repository.as_uri()}", tmp_path / "site")
    theirs = tmp_path / "user" / ".openbb_platform"
    theirs.mkdir(parents=True)
    (theirs / "user_settings.json").write_text('{"credentials": {"fred_api_key": "theirs"}, "preferences": {}}')
    (theirs / "system_settings.json").write_text('{"logging_suppress": true}')
    monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
    monkeypatch.setenv("HOME", str(theirs.parent))
    # OpenBB rewrites its own package when it is imported after a change of extensions.
    package = Path(importlib.util.find_spec("openbb").origin).parent

    def state():
        watched = [*files(theirs).values(), *files(package).values(), *theirs.parent.glob("OpenBB*")]
        return {file: file.stat().st_mtime_ns for file in watched}

    before = state()
    ask(command)
    Path("prices.csv").write_text(command("tools", "call", "equity.price.historical", "symbol=KSTW", "--sample"))
    assert "sma" in command("tools", "call", "technical.sma", "data=prices.csv", "--sample").partition("\n")[0]
    assert state() == before


def test_no_upper_bound_could_downgrade_a_users_openbb_or_what_it_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["graph"]])
    capped = {requirement.name for requirement in wanted for bound in requirement.specifier if bound.operator != ">="}
    assert capped <= {"tokenizers"}  # which no part of OpenBB needs

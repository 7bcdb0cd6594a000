import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tools_index import ToolIndex

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts and then interrupts.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _no_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _no_skip_in_ci((yield))


def _no_skip_in_ci(report):
    """In CI, missing data or a missing program must not pass for a green test."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips. {report.longrepr[-1]}"
    return report


def _personal(name):
    return name.startswith(("FINCOPILOT_", "OPENAI_", "OPENBB_")) or name.endswith("_API_KEY")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a home and a working folder of its own, and none of the developer's keys."""
    for name in filter(_personal, list(os.environ)):
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FINCOPILOT_HOME", str(folder))
    monkeypatch.setenv("FINCOPILOT_KEEP_WARM", "0")  # no engine may outlive a test
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    return folder


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "recordings").is_dir():
        pytest.skip("needs the recorded vendor data in ../shared")
    return folder


@pytest.fixture(scope="session")
def recordings(shared):
    return shared / "recordings"


@pytest.fixture(scope="session")
def built_index():
    """The tool index, built once and kept between test runs. A child builds it, since it may download the embedder."""
    folder = ROOT / ".pytest_cache" / "home"
    environment = {name: value for name, value in os.environ.items() if not _personal(name)}
    # With the planner's examples embedded, which would otherwise cost every test that asks a question some seconds.
    code = (
        "import sys, pathlib; from tools_index import ToolIndex; from copilot.agents.hints import hints_for; "
        "from tools_index.embedding import load_embedder; ToolIndex.load(home=sys.argv[1]).rank(['price']); "
        "from copilot.models.profiles import SMALL; "
        "hints_for('price', load_embedder(None), pathlib.Path(sys.argv[1]), SMALL, set())"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True, cwd=ROOT, env=environment)
    return folder / "index"


@pytest.fixture
def indexed_home(home, built_index):
    shutil.copytree(built_index, home / "index")
    return home


@pytest.fixture(scope="session")
def shared_home(built_index, tmp_path_factory):
    """One home for many tests, so that what one fetched from the recordings the next finds cached."""
    folder = tmp_path_factory.mktemp("shared")
    shutil.copytree(built_index, folder / "index")
    return folder


@pytest.fixture(scope="session")
def index(shared_home):
    return ToolIndex.load(home=shared_home)


@pytest.fixture(scope="session")
def calc(shared_home):
    """Runs a worksheet on the sample market."""
    from copilot import Copilot

    with Copilot(sample=True, home=shared_home) as copilot:
        yield copilot.calc

import os
from pathlib import Path

import pytest

from copilot import Copilot, api, engine
from copilot.errors import ModelError, UsageError
from copilot.settings import load_settings
from copilot.testing import SCRIPT, instant_model


@pytest.fixture
def places():
    for name, text in {
        "a/memo.md": "The mill grinds rye.",
        "b/memo.md": "The forge melts tin.",
        "c.txt": "Hi.",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return [Path(name).absolute() for name in ("a", "b", "c.txt")]


def test_docs_is_a_list_however_it_is_given(places, monkeypatch):
    assert load_settings(docs="a").docs == load_settings(docs=Path("a")).docs == places[:1]
    monkeypatch.setenv("FINCOPILOT_DOCS", os.pathsep.join(["a", "b", "c.txt"]))
    assert load_settings().docs == places
    with pytest.raises(UsageError, match="--docs: there is no file or folder d"):
        load_settings(docs=["a", "d"])


@pytest.mark.parametrize("docs", ["a", None])
async def test_a_run_stored_with_one_folder_or_none_resumes(docs, places, indexed_home, monkeypatch):
    def as_release_0_1_stored_them(settings, shaping=engine.shaping_options):
        return {name: v for name, v in shaping(settings).items() if name not in ("agents", "private", "web")} | {
            "docs": docs
        }

    down = instant_model(**dict.fromkeys(SCRIPT, ModelError("The server is down.")))
    with monkeypatch.context() as patch, Copilot(model=down, sample=True, docs=docs) as copilot:
        patch.setattr(engine, "shaping_options", as_release_0_1_stored_them)
        broken = await copilot.aask("What does the mill grind?")
    assert broken.error
    resumed = await api.answer_of(api.resume(broken.run_id, model=instant_model()))
    assert (resumed.run_id, resumed.error) == (broken.run_id, None)

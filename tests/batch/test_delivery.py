"""A batch overwrites no input, and no file that it did not write."""

import io
import zipfile
from pathlib import Path

import pytest

from copilot.frontends.batch.delivery import Delivery
from copilot.frontends.batch.material import Material
from copilot.frontends.batch.orders import rows_of
from copilot.frontends.batch.rows import Entry
from copilot.settings import load_settings
from tests.support.command import run

MINE = "ticker,shares\nZPHM,10\n"
[ROW] = rows_of([Entry("ZPHM")], "{company}")


def save(name, text=MINE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def report(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in ("report.md", "data/t1.csv"):
            archive.writestr(name, text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("file", "arguments", "said"),
    [
        ("mine.csv", ["--data", "mine.csv", "--out", "mine.csv", "--force"], "is an input"),
        ("mine.csv", ["--data", "mine.csv", "--out", "link.csv", "--force"], "is an input"),
        ("notes/mine.csv", ["--docs", "notes", "--out", "notes/mine.csv", "--force"], "is an input"),
        ("q.csv", ["--database-url", "sqlite:///q.csv", "--out", "q.csv", "--force"], "is an input"),
        ("mine.csv", ["--out", "mine.csv"], "--force"),
        ("r/001-ZPHM/report.md", ["--reports", "r"], "--force"),
        ("r/001-ZPHM/data/prices.csv", ["--reports", "r", "--data", "r/001-ZPHM/data/prices.csv", "--force"], "input"),
        ("r/001-ZPHM", ["--reports", "r", "--force"], "folder is needed"),
    ],
)
def test_the_user_s_file_is_spared_before_anything_is_spent(home, file, arguments, said):
    save("list.txt", "ZPHM\n")
    save(file)
    Path("link.csv").symlink_to(file)
    done = run("batch", "list.txt", "--model", "local", *arguments)
    assert done.status == 2 and said in done.err
    assert Path(file).read_text() == MINE and not list(home.glob("runs/*"))


def test_a_file_saved_while_the_batch_ran_stays_and_the_results_go_beside_it():
    delivery = Delivery(load_settings(), [], Path("out.csv"), None)
    delivery.check([ROW])
    save("out.csv")
    assert delivery.write(b"results", whole=True).read_bytes() == b"results"
    assert Path("out.csv").read_text() == MINE


def test_force_replaces_the_named_file_alone_and_keeps_its_mode():
    save("out.csv")
    save("out.partial.csv")
    Path("out.csv").chmod(0o600)
    delivery = Delivery(load_settings(force=True), [], Path("out.csv"), None)
    assert delivery.write(b"some", whole=False).name == "out.partial-2.csv"
    assert delivery.write(b"all", whole=True).read_bytes() == Path("out.csv").read_bytes() == b"all"
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600 and Path("out.partial.csv").read_text() == MINE


def test_a_report_gives_way_only_to_a_finished_one_and_never_takes_the_user_s_table():
    delivery = Delivery(load_settings(), [], None, Path("r"))
    for text in ("old", "new"):
        assert delivery.write_report(ROW, report(text), whole=True) == Path("r/001-ZPHM")
    assert delivery.write_report(ROW, report("half"), whole=False) == Path("r/001-ZPHM.partial")
    save("r/001-ZPHM/data/t1.csv")
    assert delivery.write_report(ROW, report("newer"), whole=True) == Path("r/001-ZPHM-2")
    assert (Path("r/001-ZPHM/report.md").read_text(), Path("r/001-ZPHM/data/t1.csv").read_text()) == ("new", MINE)


def test_documents_count_by_their_content_and_the_batch_s_own_reports_do_not():
    def digest():
        return Material.of(load_settings(docs="notes"), {Path("notes/001-ZPHM").resolve()}).digest

    save("notes/memo.md", "Buy.")
    before = digest()
    for name in ("memo.md", "001-ZPHM/report.md", "batch.log"):
        save(f"notes/{name}", "Buy.")
    assert digest() == before
    save("notes/memo.md", "Sell")
    assert digest() != before

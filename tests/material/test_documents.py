import os
from concurrent.futures import ThreadPoolExecutor

import docx
import pytest

from copilot.errors import CopilotError, UsageError
from copilot.material.documents import RELEVANT, Archive, fetched, folders, render, tokens
from copilot.material.documents.readers import read_document
from tests.support.documents import WordEmbedder, write_pdf


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bees.md").write_text("# Bees\n\n## Winter\n\nThe colony clusters around its queen to keep warm.\n")
    (tmp_path / "mill.txt").write_text("The mill at Harrowgate grinds rye. Its miller is Ottoline Zwyrtek.")
    return tmp_path


@pytest.fixture
def load(folder, home):
    def load(embedder=None, notices=None, **more):
        notice = (notices if notices is not None else []).append
        return Archive.open([folder], home=home, embedder=embedder or WordEmbedder(), notice=notice, **more)

    return load


def test_every_kind_of_file_is_cited_by_name_and_page_or_heading(folder, load):
    (folder / "deep").mkdir()
    write_pdf(folder / "deep" / "Annual.PDF", ["Nothing much happened.", "The foundry cast 4,200 bells\nin bronze."])
    (folder / "page.html").write_text(
        "<title>Port</title><script>var dredging</script><p hidden>dredging</p><h2>Harbour <b>works</b></h2>"
        "<p>Dredging <i>cost</i> more &amp; more.</p>"
    )
    word = docx.Document()
    word.add_heading("Orchard", 1)
    word.add_paragraph("Quinces ripened late.")
    word.save(folder / "notes.docx")
    archive = load()
    expected = {
        "foundry bells": ("deep/Annual.PDF", "page 2", "The foundry cast 4,200 bells in bronze."),
        "dredging": ("page.html", "Harbour works", "Dredging cost more & more."),
        "quinces": ("notes.docx", "Orchard", "Quinces ripened late."),
        "How do bees keep warm?": ("bees.md", "Winter", "The colony clusters around its queen to keep warm."),
    }
    for query, citation in expected.items():
        best = archive.search(query, 1)[0]
        assert (best.document, best.location, best.text) == citation
        assert best.score >= RELEVANT
    assert archive.search("volcanic eruptions", 1)[0].score < RELEVANT


def test_a_rare_name_is_found_where_the_embedder_makes_nothing_of_it(folder, load):
    class Blind(WordEmbedder):
        def embed_queries(self, texts):
            return super().embed_queries(["same"] * len(texts))

    for number in range(80):
        (folder / f"a{number}.txt").write_text(f"Filler number {number}.")
    best = load(Blind("blind")).search('Who is "Zwyrtek*"?', 1)[0]
    assert best.document == "mill.txt" and best.score >= RELEVANT


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_reads_the_same_in_any_windows_encoding(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes("# Café\r\n\r\nIt cost €5 – “cheap”.\r\n".encode(encoding))
    [chunk] = read_document(tmp_path / "a.md").passages
    assert (chunk.location, chunk.text) == ("Café", "It cost €5 – “cheap”.")


def test_unreadable_and_scanned_files_are_named_and_skipped_each_time(folder, load):
    write_pdf(folder / "scan.pdf", [None])
    write_pdf(folder / "half.pdf", ["A page with real words.", None])
    for name, data in {"bad.pdf": b"%PDF-1.4 no", "bad.docx": b"no", "none.txt": b"", "x.txt": b"a\0\0\0b\1"}.items():
        (folder / name).write_bytes(data)
    (folder / "old.doc").write_text("x")
    (folder / "gone.md").symlink_to(folder / "nowhere")
    (folder / ".hidden.md").write_text("private")
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(101 * 2**20)
    causes = {"scan.pdf": "OCR", "bad.pdf": "damaged", "bad.docx": "damaged", "none.txt": "empty", "x.txt": "binary"}
    causes |= {"old.doc": ".docx", "gone.md": "does not exist", "huge.txt": "limit is 100 MB"}
    for _ in range(2):
        notices = []
        archive = load(notices=notices)
        assert list(archive.documents) == ["bees.md", "half.pdf", "mill.txt"]
        assert archive.unread.keys() == {"half.pdf", *causes}
        for name, cause in causes.items():
            assert any(name in notice and cause in notice for notice in notices)
        assert "half.pdf has scanned pages, which are not searched: 2." in notices


@pytest.fixture
def read(monkeypatch):
    names = []
    monkeypatch.setattr(folders, "read_document", lambda path, pages: names.append(path.name) or read_document(path))
    return names


def test_only_new_files_are_read_and_deleted_ones_are_gone(folder, load, read):
    load()
    (folder / "mill.txt").rename(folder / "renamed.txt")
    os.utime(folder / "bees.md")
    (folder / "new.md").write_text("Otters returned.")
    embedder, steps = WordEmbedder(), []
    archive = load(embedder, progress=lambda *step: steps.append(step))
    assert (read, embedder.embedded, steps[-1]) == (["bees.md", "mill.txt", "new.md"], [], (3, 3))
    assert archive.search("Zwyrtek", 1)[0].document == "renamed.txt"
    (folder / "new.md").write_text("Beaver returned.")
    (folder / "renamed.txt").unlink()
    assert [chunk.text[:6] for chunk in load().search("beaver", 9)] == ["Beaver", "The co"]


def test_an_interrupted_update_keeps_what_it_finished(load, read):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(progress=interrupt)
    assert list(load().documents) == read == ["bees.md", "mill.txt"]


def test_an_index_of_the_earlier_format_is_replaced(load, home):
    (home / "documents").mkdir(parents=True)
    (home / "documents" / "0123.v1.sqlite").write_bytes(b"the user's text")
    assert load().search("rye", 1)[0].document == "mill.txt"
    assert not list((home / "documents").glob("*.v1.*"))


def test_several_files_and_folders_make_one_archive_even_where_names_clash(folder, home):
    (folder / "last").mkdir()
    (folder / "last" / "mill.txt").write_text("The mill ground spelt.")
    paths = [folder / "mill.txt", folder / "last", folder / "last" / "mill.txt"]
    archive = Archive.open(paths, home=home, embedder=WordEmbedder(), notice=print)
    assert len(archive.documents) == 2
    assert archive.search("spelt", 1)[0].document != archive.search("rye", 1)[0].document


def filing(name, spent):
    filler = "\n\n".join(f"Clause {number} is about spending, and says what lawyers say." for number in range(300))
    rows = f"| Cash from operating activities | 90 |\n| Purchases of property and equipment | ({spent}) |"
    return fetched(name, f"{filler}\n\n# Statements of Cash Flows\n\n| $m | 2025 |\n|-|-|\n{rows}")


def test_an_analysts_term_brings_the_statement_of_the_company_named_within_the_budget():
    archive = Archive([filing("Acme 10-K", 31), filing("Borealis 10-K", 47)], WordEmbedder())
    shown = archive.gather("What was Borealis's capex?", 90)
    assert [(p.document, p.table.statement) for p in shown if p.table] == [("Borealis 10-K", "cash_flow")]
    assert sum(tokens(render(passage)) for passage in shown) <= 90
    assert "Purchases of property" in archive.search("capex", 1)[0].text


def test_where_words_find_nothing_a_second_search_goes_by_meaning():
    class Knowing(WordEmbedder):
        def embed_queries(self, texts):
            return super().embed_queries([text.replace("lorries", "trucks") for text in texts])

    text = "\n\n".join([*(f"Clause {number} says nothing." for number in range(100)), "Trucks idle."])
    best = Archive([fetched("memo", text)], Knowing("knowing")).search("lorries", 1)[0]
    assert best.text == "Trucks idle." and best.score >= RELEVANT


def test_a_damaged_index_is_built_again(load, home):
    load()
    next((home / "documents").iterdir()).write_bytes(b"rubbish" * 999)
    notices = []
    assert load(notices=notices).search("rye", 1)[0].document == "mill.txt"
    assert "damaged" in notices[0]


def test_several_runs_can_open_one_folder_at_once(load):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: len(load().search("rye", 9)), range(4))) == [2] * 4


def test_a_folder_that_cannot_be_used_is_refused_with_the_cause(folder, load, home, monkeypatch):
    options = {"embedder": WordEmbedder(), "notice": print}
    with pytest.raises(UsageError, match="does not exist"):
        Archive.open([folder / "nowhere"], home=home, **options)
    with pytest.raises(UsageError, match="no readable"):
        Archive.open([home], home=home, **options)
    with pytest.raises(CopilotError, match="cannot be written"):
        Archive.open([folder], home=folder / "mill.txt", **options)
    assert list(Archive.open([folder / "mill.txt"], home=home, **options).documents) == ["mill.txt"]
    monkeypatch.setattr(folders, "MAX_FILES", 1)
    with pytest.raises(UsageError, match="more than 1 files"):
        load()

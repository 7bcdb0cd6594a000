import pytest

from copilot.frontends.http import guard, uploads

HOLDINGS = b"symbol,shares\nZPHM,100\nKSTW,250\n"
MEMO = b"The Marlowe plant employs 4,200 people and makes battery packs."


def kept(site, run):
    return {(e["table"]["tool"], e["table"]["provider"]) for e in site.events(run) if e["type"] == "table_kept"}


def test_an_attached_table_joins_the_servers_own(serve, tmp_path):
    (tmp_path / "targets.csv").write_text("symbol,target\nZPHM,250\n")
    site = serve(data=[tmp_path / "targets.csv"])
    upload = site.attach("holdings.CSV", HOLDINGS).json()
    assert (upload["kind"], upload["size"]) == ("table", len(HOLDINGS))
    assert {("data", "holdings.csv"), ("data", "targets.csv")} <= kept(site, site.ask(files=[upload["id"]]))
    assert ("data", "holdings.csv") not in kept(site, site.ask())


def test_files_stay_with_a_conversation_until_they_are_removed_and_go_when_it_is_deleted(serve, home):
    first = serve()
    one, two = (first.attach(name, HOLDINGS).json()["id"] for name in ("one.csv", "two.csv"))
    opening = first.ask(files=[one, two])["run_id"]
    first.ask(files=[two])
    first.shut_down()
    site = serve()
    for files, names in [(None, ["one.csv", "two.csv"]), ([two], ["two.csv"]), ([], [])]:
        run = site.ask(follows=opening, files=files)
        assert [file["name"] for file in run["files"]] == names
        assert sorted(name for tool, name in kept(site, run) if tool == "data") == names
    site.delete(f"/api/v1/conversations/{opening}")
    assert [folder.name for folder in (home / "uploads").iterdir()] == [two]


def test_a_file_says_how_it_was_read_and_a_corrected_column_counts(site, home):
    content = b"My account\n\nSymbol,Shares,Now\nZPHM,100,10\nKSTW,,20\nTotal,100,30\n"
    first = site.attach("mine.csv", content).json()["id"]
    [table] = site.get(f"/api/v1/files/{first}").json()["tables"]
    assert (table["kind"], table["rows_used"], table["rows_left_out"]) == ("positions", 1, 3)
    assert "Line 5 gives no number of shares" in table["reasons"]
    assert [column["role"] for column in table["columns"]] == ["symbol", "quantity", ""]
    path = f"/api/v1/files/{first}/columns"
    for columns in ({"symbol": "quantity"}, {"now": "quantity", "shares": "quantity"}, {"x": ""}, {"now": "mood"}):
        assert site.post(path, json={"tables": {"mine": columns}}).status_code == 400, columns
    assert [folder.name for folder in (home / "uploads").iterdir()] == [first]
    second = site.post(path, json={"tables": {"mine": {"now": "quantity", "shares": ""}}}).json()["id"]
    held = [site.ask('my_shares("ZPHM")', workflow="calc", files=[id_])["result"] for id_ in (first, second)]
    assert [answer["findings"][0]["value"] for answer in held] == [100, 10]


def test_attached_documents_are_quoted_and_leave_no_index_behind(site, home, monkeypatch):
    files = [site.attach("memo.txt", text).json()["id"] for text in (b"Lunch is served at noon.", MEMO)]
    run = site.ask('documents("how many people the Marlowe plant employs")', files=files)
    assert "4,200" in run["result"]["answer"]
    assert list((home / "documents").iterdir())
    monkeypatch.setattr(uploads, "MAX_FILES", 1)
    site.attach("holdings.csv", HOLDINGS)
    assert not list((home / "documents").iterdir())


@pytest.mark.parametrize("name", ["../../up.csv", "C:\\up.csv", "a\0\n<b>.csv", "表" * 400 + ".csv", ".up.csv"])
def test_a_files_name_is_only_a_label(site, home, name):
    upload = site.attach(name, HOLDINGS).json()
    assert list(home.rglob("*.csv")) == [home / "uploads" / upload["id"] / upload["name"]]
    assert (home / "uploads").stat().st_mode & 0o077 == 0


def test_a_path_is_no_id(site, tmp_path):
    (tmp_path / "own.csv").write_bytes(HOLDINGS)
    for id_ in (str(tmp_path), str(tmp_path / "own.csv"), "..", "0" * 32):
        assert site.post("/api/v1/runs", json={"question": "x", "files": [id_]}).status_code == 410


def test_a_refused_file_leaves_nothing_behind(site, home, monkeypatch):
    monkeypatch.setitem(guard.LARGER_BODY_MB, "/api/v1/files", 1)
    assert site.attach("program.exe", b"MZ").status_code == 415
    assert site.attach("empty.csv", b"").status_code == 400
    assert site.attach("large.csv", iter([b"1" * 2**19] * 3)).status_code == 413
    assert not list((home / "uploads").iterdir())


def test_an_unreadable_file_is_named_in_the_answer(site):
    id_ = site.attach("broken.xlsx", b"not a workbook").json()["id"]
    assert site.get(f"/api/v1/files/{id_}").json()["problem"].startswith("broken.xlsx ")
    run = site.ask(files=[id_])
    assert (run["status"], run["error"].startswith("broken.xlsx ")) == ("unanswered", True)


@pytest.mark.parametrize("limit, value", [("MAX_FILES", 2), ("MAX_BYTES", 2 * len(HOLDINGS))])
def test_old_files_make_room_unless_a_run_uses_them(site, home, monkeypatch, limit, value):
    monkeypatch.setattr(uploads, limit, value)
    site.model.paused.set()
    used = site.attach("used.csv", HOLDINGS).json()["id"]
    site.start(files=[used])
    newest = [site.attach("other.csv", HOLDINGS).json()["id"] for _ in range(3)][-1]
    assert {folder.name for folder in (home / "uploads").iterdir()} == {used, newest}
    site.start(files=[newest])
    assert site.attach("more.csv", HOLDINGS).status_code == 507

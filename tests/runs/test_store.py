import errno
import fcntl
import io
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from copilot import events
from copilot.errors import CopilotError, UsageError
from copilot.evidence.tables import Table
from copilot.runs import database
from copilot.runs.recorder import in_use
from copilot.runs.store import Store, describe
from copilot.runs.verify import verify
from tests.support.saved_runs import NOW, PNG, QUOTES, answer_of, save, started, table, whole_run

KEY = "sk-Zx81/qP+4471secret"
WRITER = """
import sys
from datetime import UTC, datetime
from copilot import events
from copilot.runs.store import Store

home, prefix, runs = sys.argv[1], sys.argv[2], int(sys.argv[3])
for number in range(runs):
    now = datetime.now(UTC)
    name = f"{prefix}-{number}"
    start = events.RunStarted(run_id=name, workflow="ask", question="q", today=now.date(), started_at=now)
    with Store(home).recording(start) as recorder:
        for step in range(20):
            assert not recorder.record(events.Notice(text=f"{start.run_id} {step}"), {})
        if prefix == "stuck":
            print("waiting", flush=True)
            sys.stdin.read()
"""


def writer(home, prefix, runs):
    command = [sys.executable, "-c", WRITER, str(home), prefix, str(runs)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def finished(home, run_id, at=NOW):
    start = started(run_id, at=at)
    return save(home, answer_of("Fine.", [], start), {}, start)


def test_a_run_comes_back_as_it_was_saved(home):
    saved = whole_run(home)
    assert [event.type for event in saved.events] == ["run_started", *["table_kept"] * 5, "run_finished"]
    assert saved.tables["t3"].rows.to_pylist() == QUOTES
    assert saved.answer.tables["t3"]["last_price"].tolist() == [48.0, 7.25]
    assert "kept t3: equity.price.quote (yfinance), 2 rows" in (saved.folder / "run.log").read_text()
    assert [(run.run_id, run.status) for run in Store(home).list()] == [(saved.started.run_id, "partial")]


def test_a_run_is_found_by_its_beginning_or_as_the_last(home):
    finished(home, "20250310-093000-ffff")
    finished(home, "20250310-093000-0000", NOW + timedelta(milliseconds=5))
    store = Store(home)
    assert store.load("20250310-093000-f").started.run_id == "20250310-093000-ffff"
    assert store.load("last").started.run_id == "20250310-093000-0000"
    with pytest.raises(UsageError, match="2 runs begin with 2025"):
        store.load("2025")


@pytest.mark.parametrize("name", ["", ".", "../runs/one", "one/", "*", "o\0", "x" * 5000, "two"])
def test_a_path_or_an_unknown_id_opens_nothing(home, name):
    finished(home, "one")
    with pytest.raises(UsageError, match="no saved run"):
        Store(home).load(name)


def test_an_empty_home_has_no_runs(home):
    assert Store(home / "new").list() == []
    with pytest.raises(UsageError, match="no saved run"):
        Store(home / "new").load("last")


def test_a_live_run_is_refused_and_a_killed_one_keeps_every_event(home, tmp_path):
    store = Store(home)
    with writer(home, "stuck", 1) as process:
        assert process.stdout.readline() == "waiting\n"
        assert store.list()[0].status == "running"
        assert store.prune(keep=0) == []
        with pytest.raises(UsageError, match="still going on"), store.recording(store.load("stuck").started):
            pass
        process.kill()
    assert store.list()[0].status == "interrupted"
    assert len(Store(tmp_path).load(Store(tmp_path).unpack(store.pack("stuck"))).events) == 21
    with store.recording(store.load("stuck").started) as recorder:
        recorder.record(events.Stage(name="writing"), {})
    assert [event.type for event in store.load("stuck").events] == ["run_started", *["notice"] * 20, "stage"]


def test_concurrent_processes_lose_and_mix_nothing(home):
    store, processes = Store(home), [writer(home, prefix, 10) for prefix in "abc"]
    while any(process.poll() is None for process in processes):
        assert [run.question for run in store.list(None) if run.status == "unreadable"] == []
    assert [process.communicate() and process.returncode for process in processes] == [0, 0, 0]
    assert len(store.list(None)) == 30
    for run in store.list(None):
        assert [event.text for event in store.load(run.run_id).events[1:]] == [f"{run.run_id} {n}" for n in range(20)]


def test_a_run_that_begins_while_runs_are_listed_is_not_called_unreadable(home, monkeypatch):
    (home / "runs" / "new").mkdir(parents=True)

    def open_just_too_early(folder):
        try:
            return database.open_to_read(folder)
        finally:
            finished(home, "new")

    monkeypatch.setattr("copilot.runs.store.open_to_read", open_just_too_early)
    assert Store(home).list() == []


def test_a_run_that_ends_while_runs_are_listed_is_not_called_interrupted(home, monkeypatch):
    def ends_first(folder):
        recorder.record(events.RunFinished(answer=answer_of("Fine.", [], started("one"))), {})
        recorder.close()
        return in_use(folder)

    monkeypatch.setattr("copilot.runs.store.in_use", ends_first)
    with Store(home).recording(started("one")) as recorder:
        assert [run.status for run in Store(home).list()] == ["answered"]


def test_a_listing_that_is_held_up_is_not_taken_for_the_run_itself(home, monkeypatch):
    store, seen, flock = Store(home), [], fcntl.flock
    with store.recording(started("one")):
        pass

    def held_up(*arguments):
        monkeypatch.setattr(fcntl, "flock", flock)
        flock(*arguments)
        seen.extend(store.list())

    monkeypatch.setattr(fcntl, "flock", held_up)
    assert [run.status for run in store.list() + seen] == ["interrupted"] * 2


@pytest.mark.parametrize("failing", ["table", "database"])
def test_a_full_disk_is_told_once_and_harms_no_run(home, monkeypatch, failing):
    earlier, tables = whole_run(home), {"t1": table("t1", QUOTES)}

    def no_space(rows, path, **_):
        path.write_bytes(b"PAR1")
        raise OSError(errno.ENOSPC, "No space left on device")

    with Store(home).recording(started("later")) as recorder:
        assert recorder.record(events.Stage(name="planning"), {}) == []
        if failing == "table":
            monkeypatch.setattr(pq, "write_table", no_space)
            event = events.TableKept(table=tables["t1"].info)
        else:
            recorder._database.execute("PRAGMA max_page_count = 1")
            event = events.Notice(text="long " * 10_000)
        (notice,) = recorder.record(event, tables)
        assert "not being saved" in notice.text
        assert recorder.record(event, tables) == recorder.record(events.Stage(name="writing"), {}) == []
    later = Store(home).load("later")
    assert [event.type for event in later.events] == ["run_started", "stage"]
    assert {path.name for path in later.folder.iterdir()} <= {"run.db", "run.log", ".lock"}
    assert verify(Store(home).load(earlier.started.run_id)).ok


def test_a_home_that_cannot_be_written_does_not_stop_the_run(home):
    (home / "runs").write_text("a file in the way")
    with Store(home).recording(started()) as recorder:
        (notice,) = recorder.record(events.Stage(name="planning"), {})
    assert str(home / "runs") in notice.text


@pytest.mark.parametrize("place", ["variable", "url", "openbb"])
def test_no_key_reaches_the_disk(home, monkeypatch, tmp_path, place):
    key = KEY.replace("/", "") if place == "url" else KEY
    if place == "openbb":
        monkeypatch.setenv("HOME", str(tmp_path))
        (tmp_path / ".openbb_platform").mkdir()
        (tmp_path / ".openbb_platform/user_settings.json").write_text(f'{{"credentials": {{"fmp_api_key": "{key}"}}}}')
    else:
        monkeypatch.setenv(*(("DATABASE_URL", f"postgresql://me:{key}@db/x") if place == "url" else ("A_API_KEY", key)))
    leaky = table("t1", [{"url": f"x?apikey={key}", "nested": {"keys": [key]}, key: 1.5}], arguments={"token": key})
    tables = {"t1": Table(leaky.info, leaky.rows.replace_schema_metadata({"request": key}))}
    with Store(home).recording(started("one", f"Why is {key} refused?")) as recorder:
        recorder.record(events.TableKept(table=leaky.info), tables)
        call = events.ToolCalled(subtask=1, tool="x", arguments={"q": "a" * 190 + key}, error=f"401 for {key}")
        recorder.record(call, tables)
    saved = Store(home).load("one")
    rows = saved.tables["t1"].rows
    stored = b"".join(path.read_bytes() for path in saved.folder.iterdir())
    assert key[:8] not in f"{stored}{rows.to_pylist()}{rows.schema.metadata}"
    assert saved.started.question == "Why is " + "REDACTED".ljust(len(key), "X") + " refused?"
    assert rows.column(2).to_pylist() == [1.5]


def test_a_key_made_of_digits_or_a_plain_word_spoils_nothing(home, monkeypatch):
    monkeypatch.setenv("ONE_API_KEY", "12500000000")
    monkeypatch.setenv("OTHER_API_KEY", "supplier")
    saved = whole_run(home)
    assert verify(saved).ok
    assert "supplier" in saved.answer.answer


def test_odd_text_and_odd_columns_are_saved(home):
    odd = Table(table("t1", QUOTES).info, pa.table({"empty": [{}, {}], "n": [1, 2]}))
    with Store(home).recording(started("one")) as recorder:
        assert recorder.record(events.Notice(text="half a pair \ud83d"), {}) == []
        assert recorder.record(events.TableKept(table=odd.info), {"t1": odd}) == []
    assert Store(home).load("one").tables["t1"].values("n") == [1, 2]


def test_a_log_line_is_one_line_that_cannot_drive_a_terminal():
    assert describe(events.Notice(text="a\nb \x1b[2Jc\x9b")) == "notice: a b [2Jc"
    assert describe(events.DraftText(text="Acme")) is None


def test_pruning_keeps_the_young_and_the_newest(home):
    for age in (40, 30, 20, 1):
        finished(home, f"run-{99 - age}", datetime.now(UTC) - timedelta(age))
    store = Store(home)
    assert store.prune(older_than_days=10, keep=3) == ["run-59"]
    assert store.prune(older_than_days=25) == ["run-69"]
    assert store.prune(keep=1) == ["run-79"]
    assert [path.name for path in store.folder.iterdir()] == ["run-98"]
    for wrong in ({}, {"keep": -1}, {"older_than_days": float("nan")}):
        with pytest.raises(UsageError):
            store.prune(**wrong)


def test_a_newer_format_is_refused_and_a_damaged_run_hides_no_other(home):
    saved = finished(home, "newer")
    with closing(sqlite3.connect(saved.folder / "run.db")) as file:
        file.execute("PRAGMA user_version = 99")
    (finished(home, "broken").folder / "run.db").write_bytes(b"not a database" * 99)
    finished(home, "sound")
    store = Store(home)
    with pytest.raises(CopilotError, match=r"format 99.*Upgrade"):
        store.load("newer")
    with pytest.raises(CopilotError, match="Upgrade"), store.recording(saved.started):
        pass
    with pytest.raises(CopilotError, match="damaged"):
        store.load("broken")
    assert [run.status for run in store.list()] == ["answered", "unreadable", "unreadable"]


def test_a_run_that_begins_and_ends_while_it_is_listed_is_not_called_empty(home, monkeypatch):
    database = finished(home, "quick").folder / "run.db"
    whole = database.read_bytes()
    database.write_bytes(b"")

    def ended_meanwhile(folder):
        database.write_bytes(whole)
        return False

    monkeypatch.setattr("copilot.runs.store.in_use", ended_meanwhile)
    assert [run.status for run in Store(home).list()] == ["answered"]


def test_a_run_whose_database_is_empty_is_listed_as_unreadable(home):
    (finished(home, "emptied").folder / "run.db").write_bytes(b"")
    assert [(run.status, run.question) for run in Store(home).list()] == [("unreadable", "its database is empty")]


def test_an_older_format_is_migrated_to_read_and_only_rewritten_to_resume(home, monkeypatch):
    saved = finished(home, "old")
    before = (saved.folder / "run.db").read_bytes()
    steps = [*database.MIGRATIONS, lambda file: file.execute("UPDATE run SET status = 'partial'")]
    monkeypatch.setattr(database, "MIGRATIONS", steps)
    assert Store(home).list()[0].status == "partial"
    assert (saved.folder / "run.db").read_bytes() == before
    with Store(home).recording(saved.started), closing(sqlite3.connect(saved.folder / "run.db")) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (len(steps),)


def test_a_packed_run_arrives_whole_however_often(home, tmp_path):
    packed, other = Store(home).pack(whole_run(home).started.run_id), Store(tmp_path)
    assert other.unpack(packed) == other.unpack(packed) == started().run_id
    assert [path.name for path in other.folder.iterdir()] == [started().run_id]
    assert verify(other.load("last")).ok
    assert (other.load("last").folder / "charts/price.png").read_bytes() == PNG


def test_of_two_copies_the_one_that_got_further_stays(home, tmp_path):
    with Store(home).recording(started("one")):
        early = Store(home).pack("one")
    finished(home, "one")
    for packed in (early, Store(home).pack("one"), early):
        Store(tmp_path).unpack(packed)
    assert Store(tmp_path).list()[0].status == "answered"


@pytest.mark.parametrize(
    "name", ["../out", "/out", "charts/../../out", "..\\out", "C:out", ".lock", "t1.parquet", None]
)
def test_a_stray_or_damaged_pack_leaves_nothing_behind(home, tmp_path, name):
    with zipfile.ZipFile(io.BytesIO(Store(home).pack(whole_run(home).started.run_id))) as good:
        members = {member: good.read(member) for member in good.namelist()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as bad:
        for member, data in (members | {name or "run.db": b"x"}).items():
            bad.writestr(member, data)
    with pytest.raises(UsageError, match="not a whole packed run"):
        Store(tmp_path / "home").unpack(packed.getvalue())
    assert [path.name for path in tmp_path.rglob("*")] == ["home", "runs"]

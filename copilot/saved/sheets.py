"""Saved worksheets: keep what was worked out, and run it again tomorrow or for other companies."""

from __future__ import annotations

import builtins
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from copilot.errors import UsageError
from copilot.runtime.blocking import wait
from copilot.saved.shelf import SavedSheet, Shelf
from copilot.settings import Settings, stored_options
from copilot.worksheet.faults import Fault

if TYPE_CHECKING:
    from copilot.answer import Answer
    from copilot.events import Event
    from copilot.runtime.services import Services

Companies = str | Sequence[str] | None


class Runner(Protocol):
    """What is needed of a `Copilot`."""

    _settings: Settings
    _services: Services

    def stream(self, question: str, **options: Any) -> AsyncGenerator[Event]: ...

    async def aask(self, question: str, **options: Any) -> Answer: ...

    def close(self) -> None: ...


class Sheets:
    def __init__(self, copilot: Runner) -> None:
        self._copilot, self._settings = copilot, copilot._settings
        self._shelf = Shelf(self._settings.home / "sheets", "saved worksheet", "sheets list")

    def save(self, name: str, run_id: str = "", *, worksheet: str = "", force: bool = False) -> SavedSheet:
        """Keeps the worksheet of a run, or the one that is given. Only `force` replaces another of that name."""
        if bool(run_id) == bool(worksheet):
            raise UsageError("Give either a run's id or a worksheet to save.")
        force = force or self._settings.force
        self._shelf.require_free(name, force)
        sheet = of_run(name, run_id, self._settings) if run_id else of_text(name, worksheet, self._settings)
        self._shelf.put(sheet, force)
        return sheet

    def list(self) -> builtins.list[SavedSheet]:
        return self._shelf.list()

    def show(self, name: str) -> SavedSheet:
        return self._shelf.get(name)

    def delete(self, name: str) -> None:
        self._shelf.delete(name)

    def prepared(
        self, name: str, companies: Companies = None, set: Mapping[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """The worksheet as it would run, and the options for `calc`. A text of `companies` has commas between."""
        from copilot.worksheet.assumptions import with_values
        from copilot.worksheet.subject import for_companies

        sheet, values = self.show(name), set or {}
        with as_usage():
            text = with_values(sheet.worksheet, values)
            if companies is not None:
                text = for_companies(text, companies.split(",") if isinstance(companies, str) else companies)
        assumed = [each for each in sheet.assumed if each not in values]
        return text, sheet.options(dict(self._settings)) | ({"assumed": assumed} if assumed else {})

    def stream(
        self, name: str, companies: Companies = None, set: Mapping[str, Any] | None = None, **options: Any
    ) -> AsyncGenerator[Event]:
        text, own = self.prepared(name, companies, set)
        return self._copilot.stream(text, workflow="calc", **own | _given(options))

    async def arun(
        self, name: str, companies: Companies = None, set: Mapping[str, Any] | None = None, **options: Any
    ) -> Answer:
        text, own = self.prepared(name, companies, set)
        return await self._copilot.aask(text, workflow="calc", **own | _given(options))

    def run(
        self, name: str, companies: Companies = None, set: Mapping[str, Any] | None = None, **options: Any
    ) -> Answer:
        """`companies` take the place of the first company in it. Several give a table, with a row for each."""
        return wait(self.arun(name, companies, set, **options))


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def of_text(name: str, worksheet: str, settings: Settings) -> SavedSheet:
    from copilot.worksheet.lint import checked
    from copilot.worksheet.own_measures import own_measures, with_own

    with as_usage():
        text = with_own(worksheet.encode(errors="replace").decode().strip(), own_measures(settings.home))
        checked(text)
    return SavedSheet(name=name, worksheet=text, **_material(dict(settings)))


def of_run(name: str, run_id: str, settings: Settings) -> SavedSheet:
    from copilot.runs.store import Store
    from copilot.worksheet.subject import one_spelling

    saved = Store(settings.home).load(run_id)
    started, answer = saved.started, saved.answer
    if not (answer and answer.worksheet) or answer.clarification:
        raise UsageError(f"The run {started.run_id} has no finished worksheet to save. Ask its question again.")
    resolved = [event.companies for event in saved.events if event.type == "companies_resolved"]
    return SavedSheet(
        name=name,
        worksheet=one_spelling(answer.worksheet, resolved[-1] if resolved else []),
        question="" if started.workflow == "calc" else started.question,
        run_id=started.run_id,
        assumed=[each.name for each in answer.assumptions if each.origin == "model"],
        **_material(stored_options(started.options)),
    )


def _material(options: Mapping[str, Any]) -> dict[str, Any]:
    from copilot.privacy import is_private

    files = {name: [str(path) for path in options.get(name) or ()] for name in ("data", "docs")}
    return {**files, "private": is_private(options)}


@contextmanager
def as_usage() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise UsageError(str(fault)) from None

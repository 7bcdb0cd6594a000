"""What is set up, what is wrong, and the remedy. Unless it is `live`, nothing is built, downloaded or paid for."""

from __future__ import annotations

import asyncio
import os
import platform
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from copilot import privacy
from copilot.env_file import complaint, read_env_file
from copilot.errors import CopilotError, ModelError
from copilot.models import Models, weights
from copilot.models.choice import Choice, choose
from copilot.models.faults import redact
from copilot.settings import Settings, config_file, configured
from tools_index import ToolError, ToolIndex, index_status
from tools_index.catalogue.installation import Installation
from tools_index.keys import CREDENTIAL_ENDINGS, credentials

LITTLE_SPACE = 2**30
WHERE_KEYS_GO = "in the environment, in .env, or in ~/.openbb_platform/user_settings.json"


@dataclass(frozen=True)
class Check:
    subject: str
    state: Literal["ok", "note", "wrong"]
    finding: str
    remedy: str = ""


def examine(load_settings: Callable[[], Settings], live: bool = False) -> list[Check]:
    checks = [Check("fincopilot", "ok", f"{version('fincopilot')}, on Python {platform.python_version()}")]
    try:
        settings = load_settings()
    except CopilotError as error:
        remedy = f"Correct the flag, the FINCOPILOT_ variable, .env or {config_file()}."
        return [*checks, Check("Settings", "wrong", str(error), remedy)]
    parts = {"Settings": _files, "Home": _home, "OpenBB": _openbb, "Model": _model, "Privacy": _privacy}
    for subject, part in (parts | {"SEC": _contact} | ({"Providers": _live} if live else {})).items():
        try:
            for check in part(settings):
                checks.append(check)
        except (CopilotError, ToolError) as error:  # each of these names its remedy
            checks.append(Check(subject, "wrong", str(error)))
    return checks


def _files(settings: Settings) -> Iterator[Check]:
    env_file, config = read_env_file(configured()), config_file()
    read = [str(file) for file in (env_file.path, config.is_file() and config) if file]
    yield Check("Settings", "ok", f"read {' and '.join(read)}" if read else f"no .env, and no {config}")
    if words := complaint(env_file):
        yield Check("Settings", "note", words)
    secret_files = [env_file.path] if any(name.lower().endswith(CREDENTIAL_ENDINGS) for name in env_file.taken) else []
    secret_files += [str(config)] if configured()["token"] or configured()["database_url"] else []
    for file in map(Path, secret_files):
        if os.name == "posix" and all(place.stat().st_mode & 0o045 for place in (file, *file.absolute().parents)):
            remedy = f"Run `chmod 600 {shlex.quote(str(file))}`."
            yield Check("Settings", "note", f"other users can read the secrets in {file}", remedy)


def _home(settings: Settings) -> Iterator[Check]:
    remedy = "Set FINCOPILOT_HOME to a folder that can be written and has room."
    nearest = next(folder for folder in (settings.home, *settings.home.absolute().parents) if folder.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(b"x")
    except OSError as error:
        yield Check("Home", "wrong", f"{settings.home} cannot be written: {error.strerror}", remedy)
        return
    free = shutil.disk_usage(nearest).free
    finding = f"{settings.home}, with {free / 2**30:.1f} GB free"
    short = Check("Home", "note", finding, "Make room, for instance with `fincopilot runs prune --keep 100`.")
    yield short if free < LITTLE_SPACE else Check("Home", "ok", finding)


def _openbb(settings: Settings) -> Iterator[Check]:
    installation = Installation.find(settings.openbb_python)
    providers = sorted(name for group, name, *_ in installation.fingerprint if group == "openbb_provider_extension")
    own = "" if settings.openbb_python else f"{version('openbb')}, "
    finding = f"{own}core {installation.core_version}, {len(providers)} providers, in {installation.environment}"
    yield Check("OpenBB", "ok", finding)

    place = settings.model_dump(include={"home", "embedder", "openbb_python"})
    status = index_status(**place)
    if status.state == "current":
        yield Check("Index", "ok", f"current: {status.tools:,} tools, {status.usable:,} usable; {status.embedder}")
    else:
        remedy = "The next question mends that in a minute or two; `fincopilot index update` does it now."
        yield Check("Index", "wrong" if status.state == "damaged" else "note", f"{status.reason}.", remedy)
    for problem in status.problems:
        yield Check("Index", "wrong", problem, "Reinstall or remove that extension, then `fincopilot index update`.")

    if status.state == "current":
        yield from _keys(ToolIndex.load(**place, tools=settings.tools, providers=settings.providers))
    else:
        stems = tuple(f"{name.rpartition('_')[2]}_" for name in providers)
        found = ", ".join(sorted(name.upper() for name in credentials() if name.startswith(stems))) or "none"
        yield Check("Keys", "note", f"set: {found}. Which providers need one is known once the index is built.")


def _keys(index: ToolIndex) -> Iterator[Check]:
    have = {name.upper() for name in credentials()}
    needs: dict[str, set[str]] = {}
    for tool in map(index.get, index):
        for provider in index.allowed(tool) if tool.kind != "analytics" else ():
            needs.setdefault(provider.name, set()).update(provider.keys)
    yield Check("Keys", "ok", f"none needed for {', '.join(sorted(name for name in needs if not needs[name]))}")
    for name, keys in sorted(needs.items()):
        if missing := " and ".join(sorted(keys - have)):
            yield Check("Keys", "note", f"{name} has no key", f"To use it, set {missing} {WHERE_KEYS_GO}.")
        elif keys:
            yield Check("Keys", "ok", f"{name} has its key ({', '.join(sorted(keys))})")


def _contact(settings: Settings) -> Iterator[Check]:
    if not (settings.contact or settings.sample or settings.recordings):
        remedy = "Set FINCOPILOT_CONTACT to your name and email address. It goes to sec.gov alone."
        yield Check("SEC", "note", "not called, since it asks every program for a contact", remedy)


def _live(settings: Settings) -> Iterator[Check]:
    from tools_index.calls import Executor
    from tools_index.calls.probe import probe, probes

    if settings.sample:
        raise CopilotError("--live calls the providers, and --sample uses none; choose one.")
    index = ToolIndex.load(**settings.model_dump(include={"home", "embedder", "openbb_python", "tools", "providers"}))
    with Executor(index, recordings=settings.recordings, refresh=True, contact=settings.contact) as executor:
        outcomes = asyncio.run(probe(executor, probes(index, index)))
    for name, outcome in outcomes.items():
        if isinstance(outcome, ToolError):
            yield Check("Providers", "note" if outcome.kind == "missing_key" else "wrong", f"{name}: {outcome}")
        else:
            yield Check("Providers", "ok", f"{name} works: {outcome.tool} gave rows")


def _model(settings: Settings) -> Iterator[Check]:
    with closing(Models(settings)) as models:
        notes = []
        for spec, start in (
            (settings.model, models.worker),
            (settings.planner_model or settings.model, models.planner),
        ):
            choice = choose(spec, settings.base_url, "")
            if choice.kind != "embedded":
                asyncio.run(start())  # asks a server what it serves; sends no prompt
            elif file := weights.on_disk(choice.name):
                weights.obtain(str(file), print)
            elif choice.name.endswith(".gguf") and choice.name.count("/") != 2:
                raise CopilotError(f"There is no file {choice.name}. Name another with --model local:FILE.gguf.")
            else:
                notes.append("The first question downloads it. For a hosted model set OPENAI_API_KEY, or --base-url.")
        yield Check("Model", "note" if notes else "ok", models.describe(), *notes[:1])


def _privacy(settings: Settings) -> Iterator[Check]:
    """What leaves the machine, to whom, and when."""
    with closing(Models(settings)) as models:
        for choice in models.choices:
            yield _to_model(choice, refused=bool(models.unchosen_host))
    if (settings.embedder or "").startswith("openai"):
        service = redact(os.environ.get("OPENAI_BASE_URL") or "OpenAI")
        yield Check("Privacy", "note", f"questions, search words and passages of --docs go to {service} to be embedded")
    if settings.sample or settings.recordings:
        yield Check("Privacy", "ok", "no data vendor is contacted")
    else:
        vendors = ", ".join(settings.providers) or "the data vendors"
        sent = f"tickers, names, dates and search words go to {vendors}, also those taken from your own material"
        yield Check("Privacy", "note", sent, "--providers narrows that.")
    yield _web(settings)
    if settings.database_url:
        place = urlsplit(settings.database_url).hostname or "this machine"
        yield Check("Privacy", "note", f"a batch's questions, answers and runs go to the database at {place}")
    yield Check("Privacy", "ok", "huggingface.co is asked only for model files that are not on disk; no telemetry")
    with suppress(ModelError):  # said under Model
        privacy.check(settings)


def _to_model(choice: Choice, refused: bool) -> Check:
    if choice.kind == "embedded":
        return Check("Privacy", "ok", "the embedded model runs here, so its prompts stay on this machine")
    if refused and choice.chosen_by:
        finding = f"questions and market data go to {choice}, since {choice.chosen_by} is set"
        remedy = f"A run with your own material is refused until you choose --model local or {choice.flag}."
        return Check("Privacy", "note", finding, remedy)
    finding = f"questions, market data, and passages and rows of your own material go to {choice}"
    if choice.local and choice.kind != "openai":
        return Check("Privacy", "ok", f"{finding}, on this machine")
    plain = not choice.local and (choice.url or "").startswith("http://")
    return Check("Privacy", "note", finding + ", unencrypted" * plain, "--model local keeps them on this machine.")


def _web(settings: Settings) -> Check:
    if not os.environ.get("PERPLEXITY_API_KEY", "").strip():
        return Check("Web search", "note", "off; OpenBB's news and filings serve", "To use it, set PERPLEXITY_API_KEY.")
    if settings.sample or not privacy.may_search_web(settings):
        return Check("Web search", "ok", "off with these settings, so nothing goes to Perplexity")
    when = "also in runs with your own material" if settings.web else "but not in runs with your own material"
    return Check("Web search", "ok", f"search words go to Perplexity, {when}")

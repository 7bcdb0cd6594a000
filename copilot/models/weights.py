"""From `local[:FILE.gguf | :HUB/REPO[/FILE]]` to a GGUF file on disk, downloading and converting as needed."""

import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from copilot.errors import ModelError
from tools_index.progress import report

DEFAULT = "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf"
FALLBACK = "HuggingFaceTB/SmolLM3-3B"
LAST_RESORT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # only where it is on disk already
QUANTISATIONS = ("q4_k_m", "q8_0")  # preferred, in this order, where a repository offers several
TRY_AGAIN_SECONDS = 24 * 3600
HUB_TIMEOUT_SECONDS = 10

Notice = Callable[[str], None]


class Unavailable(ModelError):
    """The hub does not deliver this model now."""


def assets_folder() -> Path:
    """Beside the downloads rather than in a fincopilot home, so that all homes share what was converted."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "fincopilot"


def on_disk(source: str) -> Path | None:
    """The file, if it can be had without the network. An empty source means the default."""
    if not source:
        return on_disk(DEFAULT) or on_disk(FALLBACK)
    if _is_file(source):
        file = Path(source).expanduser()
        return file if file.is_file() else None
    repo, name = _split(source)
    if not name and (converted := _converted(repo)):
        return converted
    folder, present = _downloaded(repo)
    parts = _parts(name or _choose(present))
    return folder / parts[0] if parts and set(parts) <= set(present) else None


def obtain(source: str, notice: Notice) -> Path:
    if not source:
        return _default(notice)
    if file := on_disk(source):
        with file.open("rb") as stream:
            if stream.read(4) != b"GGUF":
                raise ModelError(f"{file} is not a GGUF model file. Name another with --model local:FILE.gguf.")
        return file
    if _is_file(source):
        raise ModelError(f"There is no model file {source}. Use --model local:FILE.gguf or local:OWNER/REPO[/FILE].")
    return _download(*_split(source), notice)


def _default(notice: Notice) -> Path:
    last_resort = on_disk(LAST_RESORT)
    with suppress(Unavailable):
        return _attempt(DEFAULT, "default", notice, spare=on_disk(FALLBACK) or last_resort)
    notice(f"The default model, {_split(DEFAULT)[0]}, could not be downloaded. Using the smaller {FALLBACK}.")
    try:
        return _attempt(FALLBACK, "fallback", notice, spare=last_resort)
    except (ModelError, OSError) as error:
        if not last_resort:
            raise
        notice(f"{str(error).rstrip('.')}. Until then {LAST_RESORT} is used, which misreads far more questions.")
        return last_resort


def _attempt(source: str, role: str, notice: Notice, spare: Path | None) -> Path:
    """With a spare model at hand, a hub that has failed is not waited for at every start."""
    if file := on_disk(source):
        return file
    failed = assets_folder() / f"{role}-unavailable"
    if spare and failed.exists() and time.time() - failed.stat().st_mtime < TRY_AGAIN_SECONDS:
        raise Unavailable(f"{source} could not be downloaded lately. It is tried again within a day.")
    try:
        return obtain(source, notice)
    except Unavailable:
        with suppress(OSError):
            failed.parent.mkdir(parents=True, exist_ok=True)
            failed.touch()
        raise


def _download(repo: str, name: str, notice: Notice) -> Path:
    files = _listing(repo)
    if name and name not in files:
        raise Unavailable(f"{repo} has no file {name}. Check the name, or leave it out to have one chosen.")
    if parts := _parts(name or _choose(files)):
        return _fetch(repo, parts, notice) / parts[0]

    from filelock import FileLock

    from copilot.models.convert import convert, family_of

    stem = _conversions() / repo
    stem.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{stem}.lock"):
        if converted := _converted(repo):  # another process made it while this one waited
            return converted
        small = [file for file in files if re.fullmatch(r"[\w.-]+\.(json|txt|jinja)", file)]
        large = [file for file in files if re.fullmatch(r"model[\w.-]*\.safetensors", file)]
        if not large:
            raise ModelError(f"{repo} has neither a GGUF file nor safetensors weights. Name a GGUF repository.")
        target = Path(f"{stem}-{family_of(_fetch(repo, small, None), repo).quantisation}.gguf")
        folder = _fetch(repo, large, notice)
        notice(f"Converting {repo} for llama.cpp. This happens once.")
        partial = target.with_suffix(".partial")
        try:
            convert(folder, repo, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    return target


def _listing(repo: str) -> list[str]:
    from huggingface_hub import HfApi

    try:
        return [file.rfilename for file in HfApi().model_info(repo, timeout=HUB_TIMEOUT_SECONDS).siblings or []]
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        if any(file.endswith(".safetensors") for file in _downloaded(repo)[1]):
            return _downloaded(repo)[1]
        raise _unavailable(repo, error) from error


def _downloaded(repo: str) -> tuple[Path, list[str]]:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(repo, local_files_only=True, allow_patterns=[]))
        return folder, [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    return Path(), []


def _fetch(repo: str, names: list[str], notice: Notice | None) -> Path:
    """The folder that holds the files. With `notice` they are large, and their size and progress are shown."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    folder, present = _downloaded(repo)
    if set(names) <= set(present):
        return folder
    cache = Path(constants.HF_HUB_CACHE)
    cache.mkdir(parents=True, exist_ok=True)
    try:
        if notice:
            urls = [hf_hub_url(repo, name) for name in names if name not in present]
            size = sum(get_hf_file_metadata(url, timeout=HUB_TIMEOUT_SECONDS).size or 0 for url in urls)
            if shutil.disk_usage(cache).free < size:
                raise ModelError(f"{repo} needs {size / 1e9:.1f} GB in {cache}. Free some space, or set HF_HOME.")
            notice(f"Downloading {repo} ({size / 1e9:.2f} GB) to {cache}. This happens once.")
        for name in names:
            file = hf_hub_download(repo, name, tqdm_class=_progress_bar(shown=bool(notice)))
            folder = Path(file).parents[name.count("/")]
    except ModelError:
        raise
    except Exception as error:
        raise _unavailable(repo, error) from error
    return folder


def _progress_bar(shown: bool) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            # Also into a pipe or a log, where minutes of silence would look like a hang; but seldom.
            interval = 0.2 if sys.stderr.isatty() else 10
            options.pop("name", None)
            super().__init__(*args, **options | {"disable": not shown, "mininterval": interval})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if shown:
                report("Downloading the language model", int(self.n), self.total)

    return Bar


def _unavailable(repo: str, error: Exception) -> Unavailable:
    status = getattr(getattr(error, "response", None), "status_code", None)
    cause = f"HTTP {status}" if status else type(error).__name__
    return Unavailable(
        f"{repo} could not be downloaded from Hugging Face ({cause}). Check the name and the network, "
        "or use a file that you have (--model local:FILE.gguf), a server (--base-url) or OPENAI_API_KEY."
    )


def _is_file(source: str) -> bool:
    on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.gguf)(/.+)?", source)
    return not on_hub or Path(source).is_file()


def _split(source: str) -> tuple[str, str]:
    owner, repo, *name = source.split("/", 2)
    return f"{owner}/{repo}", "".join(name)


def _conversions() -> Path:
    return assets_folder() / "gguf-1"


def _converted(repo: str) -> Path | None:
    return next(_conversions().glob(f"{repo}-Q?_?.gguf"), None)


def _choose(files: list[str]) -> str:
    # An "mmproj" file is a vision adapter, not a language model.
    models = sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file.lower())
    preferred = [file for wanted in QUANTISATIONS for file in models if wanted in file.lower()]
    return next(iter(preferred + models), "")


def _parts(name: str) -> list[str]:
    """Large models come as NAME-00001-of-00003.gguf and so on."""
    if split := re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", name):
        return [f"{split[1]}-{number:05}-of-{split[2]}.gguf" for number in range(1, int(split[2]) + 1)]
    return [name] if name else []

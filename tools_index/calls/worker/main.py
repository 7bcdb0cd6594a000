"""The worker's life: read a call from standard input, write its rows to standard output, end with the parent."""

from __future__ import annotations

import asyncio
import gc
import json
import os
import queue
import re
import shutil
import sys
import threading
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from . import replay
from .extension import Extension, WrongArguments
from .imports import after_import
from .manners import Manners
from .records import encode, to_records
from .tape import Tape
from .wire import Wire

_SECRET_IN_ADDRESS = re.compile(r"((?:key|token|secret|crumb)=)[^&\s'\"]+", re.IGNORECASE)
_NO_DATA = re.compile(r"\bno (\w+ ){0,4}(data|results?|records?|found)\b|not found|\bempty\b", re.IGNORECASE)
# What a provider leaves in a row when it found nothing else.
_ONLY_AN_ECHO = {"symbol"}


def main() -> None:
    settings = json.loads(sys.argv[2])
    sys.path[:] = [folder for folder in sys.path if folder]
    # Providers print, and some start children. Neither may touch the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, inbox, settings), daemon=True).start()
    threading.Thread(target=_watch_parent, args=(settings,), daemon=True).start()

    _move_home(Path(settings["home"]), settings["offline"])
    folder = settings["recordings"] and Path(settings["recordings"])
    recordings = replay.Recordings(folder or None)
    wire = Wire(replay.start(recordings) if settings["offline"] else None)
    extension = Extension(settings["extension"])
    after_import("_strptime", _remember_dates)
    after_import("pydantic.main", _build_models_on_use)
    # Nearly all that loading allocates lives to the end, so collecting garbage meanwhile is wasted time.
    gc.disable()
    with suppress(Exception):  # the first call tries again, and reports it
        _ = extension.provider
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    while True:
        message = json.loads(inbox.get())
        header, lines = _answer(message, extension, wire, loop)
        tool = json.dumps(message["route"])
        header["recorded_on"] = recordings.day_of(f"{tool} {message['arguments'].get('symbol')}", tool)
        replies.write(json.dumps({**header, "size": len(lines)}).encode() + b"\n" + lines)
        replies.flush()


def _remember_dates(module: Any) -> None:
    """For one statement the SEC provider parses the same few dates 200,000 times, which is half of its time."""
    for name in {"_strptime_datetime", "_strptime_datetime_datetime"} & vars(module).keys():  # by Python's version
        setattr(module, name, lru_cache(maxsize=8192)(getattr(module, name)))


def _build_models_on_use(module: Any) -> None:
    """A provider defines hundreds of models, and a call uses two."""
    module.BaseModel.model_config["defer_build"] = True


def _answer(
    message: dict[str, Any], extension: Extension, wire: Wire, loop: asyncio.AbstractEventLoop
) -> tuple[dict[str, Any], bytes]:
    credentials, lines = message["credentials"], b""
    header: dict[str, Any] = {}
    tape = Tape(Path(message["record"]), _secrets(credentials)) if message.get("record") else None
    wire.begin(Manners(**message["manners"]) if message.get("manners") else None, tape)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = loop.run_until_complete(extension.call(message["route"], message["arguments"], credentials))
            types, lines = encode(to_records(value))
            echo = types.keys() <= _ONLY_AN_ECHO and "symbol" in message["arguments"] and b"\n" not in lines
            header["types"] = {} if echo else types
        except Exception as error:
            header = _failure(error, wire.report()["missed"])
            header["detail"] = redact(header["detail"], credentials)
    for_users = (str(w.message) for w in caught if w.category is UserWarning or "OpenBB" in w.category.__name__)
    header["warnings"] = [redact(text, credentials)[:300] for text in dict.fromkeys(for_users)][:20]
    # Some providers put the address they fetched, key and all, into their rows.
    for secret in _secrets(credentials):
        lines = lines.replace(f"={secret}".encode(), b"=***")
    return {**wire.report(), **header, "taped": tape.entries if tape else []}, lines


def _failure(error: Exception, missed: bool) -> dict[str, Any]:
    name, detail = type(error).__name__, describe(error)
    if isinstance(error, WrongArguments):
        return {"failure": "invalid", "detail": describe(error.__cause__ or error)}
    if isinstance(error, ImportError):
        return {"failure": "not_installed", "detail": detail, "retire": True}
    if name == "UnauthorizedError":
        return {"failure": "refused", "detail": detail}
    if name == "EmptyDataError" or missed:
        return {"failure": "empty", "detail": detail}
    if name == "OpenBBError" and _NO_DATA.search(detail):
        return {"failure": "empty", "detail": detail, "informative": True}
    return {"failure": "error", "detail": detail}


def describe(error: BaseException) -> str:
    """The error in one short line."""
    if type(error).__name__ == "ValidationError" and hasattr(error, "errors"):
        text = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in error.errors()[:3])
    elif type(error).__name__ in ("OpenBBError", "ValueError"):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    # Cut between words, so that no half of a key is left for `redact` to miss.
    return (text if len(text) <= 400 else text[:400].rpartition(" ")[0] + " …").rstrip(".") + "."


def redact(text: str, credentials: Mapping[str, str]) -> str:
    for secret in _secrets(credentials):
        text = text.replace(secret, "***")
    return _SECRET_IN_ADDRESS.sub(r"\1***", text)


def _secrets(credentials: Mapping[str, str]) -> list[str]:
    return [value for value in credentials.values() if len(value) >= 6]


def _move_home(home: Path, offline: bool) -> None:
    """OpenBB and its providers write settings and caches under the home folder, so give them one that is ours."""
    theirs = Path.home() / ".openbb_platform"
    if offline:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        os.environ["no_proxy"] = "*"
    else:
        _keep_network_settings(theirs)
    for name in ("HOME", "USERPROFILE", "XDG_CACHE_HOME"):
        os.environ[name] = str(home)
    settings = home / ".openbb_platform" / "user_settings.json"
    settings.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError), settings.open("x") as file:
        file.write("{}")


def _keep_network_settings(theirs: Path) -> None:
    """The user's proxy and certificates still apply. They may hold passwords, so they are not copied to disk."""
    with suppress(OSError, ImportError):
        if (theirs / ".env").is_file():
            from dotenv import load_dotenv

            load_dotenv(theirs / ".env")
    with suppress(OSError, ValueError, KeyError, TypeError):
        http = dict(json.loads((theirs / "system_settings.json").read_bytes())["python_settings"]["http"])
        after_import(
            "openbb_core.provider.utils.helpers",
            lambda module: setattr(module, "get_python_request_settings", lambda: dict(http)),
        )


def _listen(requests: Any, inbox: queue.Queue[bytes], settings: dict[str, Any]) -> None:
    for line in requests:
        inbox.put(line)
    _end(settings)


def _watch_parent(settings: dict[str, Any]) -> None:
    """The pipe's end tells of the parent's death at once, unless a process that it forked holds the pipe open."""
    first = os.getppid()
    while os.getppid() == first:
        time.sleep(0.5)
    _end(settings)


def _end(settings: dict[str, Any]) -> NoReturn:
    if settings["scratch"]:
        shutil.rmtree(settings["home"], ignore_errors=True)
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, 9)
    os._exit(0)

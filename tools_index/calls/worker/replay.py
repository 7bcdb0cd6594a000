"""A folder of recorded replies, served on loopback so that each HTTP client gets a real response of its own kind."""

from __future__ import annotations

import hashlib
import json
import re
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

VERSION = 1
# yfinance asks for a cookie and a token before any data.
_HANDSHAKE = {"fc.yahoo.com": b"", "/v1/test/getcrumb": b"recorded"}
SECRET_NAME = re.compile(r"key$|token|secret|password|crumb|signature", re.IGNORECASE)


def fingerprint(sent: Any) -> str | None:
    """Of a request's body, as bytes or as the values that a client would encode. Keys in it count for nothing."""
    if isinstance(sent, bytes | str) and sent:
        text = sent.decode(errors="replace") if isinstance(sent, bytes) else sent
        try:
            sent = json.loads(text)
        except ValueError:
            sent = dict(parse_qsl(text, keep_blank_values=True))
    if isinstance(sent, dict):
        sent = {name: str(value) for name, value in sent.items() if not SECRET_NAME.search(name)}
    return hashlib.sha256(json.dumps(sent, sort_keys=True, default=str).encode()).hexdigest()[:16] if sent else None


def read_manifest(folder: Path) -> list[dict[str, Any]]:
    """The entries, or a ValueError that says what is wrong with the folder."""
    file = folder / "manifest.json"
    try:
        manifest = json.loads(file.read_bytes())
        version, entries = manifest.get("version", VERSION), list(manifest["entries"])
        if version != VERSION:
            raise ValueError(f"it has version {version}, and this fincopilot reads version {VERSION}")
        for number, entry in enumerate(entries, 1):
            if not (isinstance(entry.get("host"), str) and isinstance(entry.get("path"), str)):
                raise ValueError(f"entry {number} lacks a host or a path")
            body = entry.get("body")
            if body and (Path(body).is_absolute() or ".." in Path(body).parts or not (folder / body).is_file()):
                raise ValueError(f"the body of entry {number}, {body}, is not a file in that folder")
    except OSError as error:
        raise ValueError(f"Cannot read {file}: {error.strerror}. Give --recordings a folder that has one.") from None
    except (KeyError, TypeError, AttributeError):
        raise ValueError(f'{file} is not a manifest of recordings: it must hold a list of "entries".') from None
    except ValueError as error:
        raise ValueError(f"{file} cannot be used: {error}.") from None
    return entries


class Recordings:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, everything is answered with 404."""
        self._folder = folder or Path()
        self._entries = read_manifest(folder) if folder else []
        self._asked: Counter[int] = Counter()
        self._served: list[tuple[int, str]] = []  # each body's size, and the day of its recording
        self._days: dict[str, str] = {}

    def day_of(self, call: str, tool: str) -> str | None:
        """When the largest body served since the last call was recorded. Providers may answer again from memory."""
        served, self._served = self._served, []
        if served:
            self._days[call] = self._days[tool] = max(served)[1]
        return self._days.get(call) or self._days.get(tool)

    def answer(self, method: str, target: str, sent: bytes = b"") -> tuple[int, dict[str, str], bytes]:
        """`target` is `/host/path?query`."""
        parts = urlsplit(target)
        host, _, path = unquote(parts.path)[1:].partition("/")
        query = {key: values[-1] for key, values in parse_qs(parts.query, keep_blank_values=True).items()}
        body = fingerprint(sent)
        found = [
            number
            for number, entry in enumerate(self._entries)
            if _matches(entry, method, host, f"/{path}", query) and entry.get("sent", body) == body
        ]
        if found:
            number = max(found, key=lambda number: _closeness(self._entries[number], query))
            self._asked[number] += 1
            return self._recorded(self._entries[number], self._asked[number])
        handshake = _HANDSHAKE.get(host, _HANDSHAKE.get(f"/{path}"))
        return (404, {}, b"") if handshake is None else (200, {}, handshake)

    def _recorded(self, entry: dict[str, Any], turn: int) -> tuple[int, dict[str, str], bytes]:
        import gzip

        statuses = entry.get("status", 200)
        status = statuses[min(turn, len(statuses)) - 1] if isinstance(statuses, list) else statuses
        time.sleep(entry.get("delay", 0))
        headers = {"Content-Type": entry.get("content_type", "application/json"), **entry.get("headers", {})}
        if not entry.get("body") or (isinstance(statuses, list) and status != 200):
            return status, headers, b""
        body = (self._folder / entry["body"]).read_bytes()
        body = gzip.decompress(body) if entry.get("gzip") else body
        if entry.get("sha256", digest := hashlib.sha256(body).hexdigest()) != digest:
            return 500, {}, b"The recording does not match its checksum."
        if day := re.match(r"\d{4}-\d\d(-\d\d)?", str(entry.get("as_of"))):
            self._served.append((len(body), day[0] if day[1] else f"{day[0]}-01"))
        return status, headers, body


def _closeness(entry: dict[str, Any], query: dict[str, str]) -> tuple[int, int]:
    """Entries that `--record` wrote have `dates`: of those, the most specific answers. Of others, the first."""
    if "dates" not in entry:
        return 0, 0
    return len(entry.get("query", {})), sum(query.get(key) == value for key, value in entry["dates"].items())


def _matches(entry: dict[str, Any], method: str, host: str, path: str, query: dict[str, str]) -> bool:
    return (
        (entry.get("method", "GET"), entry["host"], unquote(entry["path"])) == (method, host, path)
        and all(query.get(key) == value for key, value in entry.get("query", {}).items())
        and all(value in query.get(key, "").split(",") for key, value in entry.get("query_contains", {}).items())
    )


def start(recordings: Recordings) -> str:
    """Serve the recordings, and give the server's address."""
    from http.server import BaseHTTPRequestHandler
    from socketserver import ThreadingTCPServer

    class Handler(BaseHTTPRequestHandler):
        def reply(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            status, headers, body = recordings.answer(self.command, self.path, sent)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_HEAD = reply

    class Server(ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"

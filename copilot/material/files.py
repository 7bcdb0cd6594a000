"""What every reader of a user's file needs: its size checked, and its bytes as text."""

from __future__ import annotations

import codecs
import re
import zipfile
from pathlib import Path

from copilot.errors import UsageError

MEGABYTE = 2**20
# UTF-32's marks begin as UTF-16's do, so they come first.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5", "cp949"]
SAMPLE_BYTES = 2**16


class Unreadable(UsageError):
    """A file cannot be read. The message goes on from the file's name: "is empty"."""


def check_size(path: Path, megabytes: int) -> None:
    if not path.is_file():
        raise Unreadable("is not a regular file" if path.exists() else "does not exist. Check the path")
    size = path.stat().st_size
    if size == 0:
        raise Unreadable("is empty")
    if size > megabytes * MEGABYTE:
        raise Unreadable(f"has {size / MEGABYTE:,.0f} MB, and the limit is {megabytes:,} MB. Split it")


def check_unpacked_size(path: Path, megabytes: int) -> None:
    """Office files are archives, and a small one can unpack into gigabytes."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise Unreadable(
            f"is damaged, protected by a password or in an older format. Save it again as a plain {path.suffix} file"
        ) from None
    if size > megabytes * MEGABYTE:
        raise Unreadable(f"unpacks to {size / MEGABYTE:,.0f} MB, and the limit is {megabytes:,} MB. Split it")


def decode(data: bytes) -> tuple[str, str]:
    """The text, with plain line ends, and the name of its encoding."""
    encoding = _marked_encoding(data) or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise Unreadable(f"is cut short or is not valid {encoding.upper()}. Save it again as UTF-8") from None
        data = data.removeprefix(codecs.BOM_UTF8)
        encoding = _legacy_encoding(data)
        text = data.decode(encoding, errors="replace")
    text = text.rstrip("\x00\x1a")  # padding, and the end-of-file mark of old programs
    text = re.sub(r'(?<=[^\x00-\x1f])\x00+(?=[\s,;|"])', "", text) if "\x00" in text else text  # padding of a field
    if "\x00" in text:
        raise Unreadable("holds binary data, not text. Check that its extension is right")
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)  # colours, in output saved from a terminal
    return text.replace("\ufeff", "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), encoding


def _marked_encoding(data: bytes) -> str | None:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # UTF-16 without a mark still shows: in Latin text every other byte is zero.
    even, odd = data[0:400:2], data[1:400:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 2 and not low.count(0):
            return encoding
    return None


def _legacy_encoding(data: bytes) -> str:
    """Western text has an accent here and there; other scripts have whole words outside ASCII."""
    first = re.search(rb"[\x80-\xff]", data)
    start = first.start() if first else 0
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data[start : start + SAMPLE_BYTES])]
    if sum(length for length in runs if length > 2) <= sum(runs) / 3:
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=OTHER_SCRIPTS).best()
    return best.encoding if best else "cp1252"

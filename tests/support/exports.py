"""Reading an export as whoever receives it can."""

import base64
import io
import re
import zipfile

import pyarrow.parquet as pq


def all_text(path):
    """Also what a workbook has zipped and a notebook has embedded."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            return "\n".join(book.read(name).decode(errors="replace") for name in book.namelist())
    text = path.read_text()
    files = [io.BytesIO(base64.b64decode(data)) for data in re.findall(r"'(UEFSM[\w+/=]+)'", text)]
    return "\n".join([text, *(f"{table.schema} {table.to_pylist()}" for table in map(pq.read_table, files))])

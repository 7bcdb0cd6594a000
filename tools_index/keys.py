"""Providers' credentials, found where OpenBB finds them. Read only, and without importing OpenBB."""

import json
import os
from functools import lru_cache
from pathlib import Path

# OpenBB names a credential `<provider>_<kind>`. Other variables are none of a provider's business.
CREDENTIAL_ENDINGS = ("_key", "_token", "_secret", "_account_type", "_client_id", "_username", "_password")


def credentials() -> dict[str, str]:
    """Credentials by OpenBB's lower-case names. The environment wins over its `.env`, and that over its settings."""
    folder = Path.home() / ".openbb_platform"
    found = dict(_stored(folder / "user_settings.json"))
    for variables in (_stored(folder / ".env"), os.environ):
        for name in variables:
            if name.lower().endswith(CREDENTIAL_ENDINGS) and (value := variables[name].strip()):
                found[name.lower()] = value
    return found


def _stored(file: Path) -> dict[str, str]:
    try:
        status = file.stat()
    except OSError:
        return {}
    return _read(file, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _read(file: Path, modified: int, size: int) -> dict[str, str]:
    """The file's values. Its time and size are arguments so that an edited file is read again."""
    try:
        if file.suffix == ".json":
            values = json.loads(file.read_text(encoding="utf-8"))["credentials"]
        else:
            from dotenv import dotenv_values

            values = dotenv_values(file)
        return {name.strip().lower(): value for name, value in values.items() if value and isinstance(value, str)}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        # A damaged settings file is OpenBB's to report; keyless providers must still work.
        return {}

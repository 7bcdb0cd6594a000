"""What is installed of OpenBB, in a tenth of a second. Run as a script, it prints that for its own Python."""

import json
from importlib.metadata import distributions

# Routers count too: providers rename their models by which routers are installed.
_GROUPS = ("openbb_core_extension", "openbb_provider_extension")


def fingerprint() -> list[list[str]]:
    """Group, name, value and version of every OpenBB entry point, and of its core."""
    found = set()
    for package in distributions():
        for entry in package.entry_points:
            if entry.group in _GROUPS or entry.module.startswith("openbb_core."):
                found.add((entry.group, entry.name, entry.value, package.version))
    return [list(entry) for entry in sorted(found)]


if __name__ == "__main__":
    print(json.dumps(fingerprint()))

from pathlib import Path


def states_folder(file: Path) -> Path | None:
    return None

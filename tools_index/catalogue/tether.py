"""Run a script that must not outlive its parent: `python tether.py SCRIPT [ARGUMENT ...]`.

The parent holds our stdin open, and the system closes it however the parent dies.
"""

import os
import runpy
import sys
import threading


def _end_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")

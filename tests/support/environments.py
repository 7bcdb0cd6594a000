"""Real, small OpenBB installations in virtual environments of their own."""

import subprocess
import sys
from pathlib import Path

# OpenBB 4.7.2's core and 5.0's, each with one router and one provider.
OPENBB_4 = ("openbb-core==1.6.13", "openbb-equity==1.6.2", "openbb-fmp==1.6.1")
OPENBB_5 = ("openbb-core==2.0.1", "openbb-equity==2.0.0", "openbb-nasdaq==2.0.0")


class Environment:
    def __init__(self, folder: Path, *packages: str):
        self.python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        _uv("venv", "--python", sys.executable, folder)
        if packages:
            self.install(*packages)

    def install(self, *packages):
        _uv("pip", "install", "--python", self.python, *packages)

    def remove(self, *packages):
        _uv("pip", "uninstall", "--python", self.python, *packages)


def _uv(*arguments):
    done = subprocess.run([sys.executable, "-m", "uv", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

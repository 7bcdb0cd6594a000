"""A PostgreSQL server of the test's own, on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

PASSWORD = "pw-5c81d7e2a"


def _binaries():
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    found = [*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not found:
        pytest.skip("needs PostgreSQL: apt-get install postgresql")
    return found[0].parent


@contextmanager
def postgres_server():
    """Gives the `url` of an empty database, and `stopped`, a block during which the server is down."""
    binaries = _binaries()
    # Not pytest's folder, which only its owner may enter: PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)

        def run(program, *arguments):
            command = [binaries / program, "-D", "data", *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **account)
            assert done.returncode == 0, done.stdout + done.stderr

        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        run("initdb", "-U", "analyst", "--pwfile=password", "--auth=password", "-E", "UTF8", "--no-locale", "--no-sync")
        # Chosen last, since until the server binds it another test may be given the same port.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-o", settings, "-l", "log", "--wait", "start")

        @contextmanager
        def stopped():
            run("pg_ctl", "-m", "fast", "--wait", "stop")
            try:
                yield
            finally:
                run("pg_ctl", "-o", settings, "-l", "log", "--wait", "start")

        try:
            yield SimpleNamespace(url=f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres", stopped=stopped)
        finally:
            run("pg_ctl", "-m", "immediate", "--wait", "stop")

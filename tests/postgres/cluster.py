"""A throwaway PostgreSQL server on a free loopback port."""

import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    if initdb is None:
        raise RuntimeError("PostgreSQL's server programs are not installed")
    return Path(initdb).parent


def _scratch():
    """In memory, if there is room. Not TMPDIR, which the server's user may be unable to enter."""
    return (
        "/dev/shm" if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 4 << 30 else "/tmp"
    )


class Cluster:
    """Unless `durable`, it survives its own crash but not the machine's, and is much quicker."""

    def __init__(self, *, durable=False):
        self._programs = _programs()
        self._durable = durable
        self._databases = (f"db{number}" for number in itertools.count())
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.password = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self.folder = Path(
            tempfile.mkdtemp(prefix="memstore-postgres.", dir="/tmp" if self._durable else _scratch())
        )
        (self.folder / "password").write_text(self.password)
        if self.user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self.user)
        access = ("-U", "admin", "--auth=scram-sha-256", "--pwfile=password")
        self._run("initdb", "--no-sync", "-E", "UTF8", "--locale=C", *access)
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, cwd=self.folder, user=self.user, stdout=subprocess.DEVNULL)

    def start(self):
        settings = "" if self._durable else "-c fsync=off -c autovacuum=off"
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k '' {settings}")

    def stop(self, mode):
        """`fast` is an orderly shutdown. `immediate` is a crash, and the next start recovers from the WAL."""
        self._run("pg_ctl", "stop", "-m", mode)

    def url(self, database, user="admin", password=None):
        return f"postgresql://{user}:{password or self.password}@127.0.0.1:{self.port}/{database}"

    def connect(self, database, user="admin"):
        import psycopg

        return psycopg.connect(self.url(database, user), autocommit=True)

    def new_database(self, options=""):
        name = next(self._databases)
        with self.connect("postgres") as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return name

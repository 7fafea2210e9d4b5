"""A real PostgreSQL server on loopback, which a test can stop and start."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from moodwatch.store.database import Store
from tests.support import free_port, unavailable

PASSWORD = "hunter2-of-the-tests"


def postgres_program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")) or [shutil.which(name)]
    return found[-1] or unavailable(f"needs {name}; on Debian: apt-get install postgresql")


class PostgresServer:
    def __init__(self, folder, fsync):
        self.port, self.data = free_port(), folder / "data"
        self.log = folder / "postgres.log"
        self._fsync = fsync
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        # A real locale, whose order of texts is not SQLite's.
        self._run(
            *("initdb", "--username=moodwatch", "--auth=scram-sha-256", f"--pwfile={folder / 'password'}"),
            *("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "--no-sync"),
        )

    def start(self):
        # Without fsync a commit still outlives the server's crash, though not the machine's.
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log", self.log, "--options", options)

    def stop(self, mode="immediate"):
        """As by a crash; "fast" is an orderly shutdown."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    @contextmanager
    def stopped(self, mode="immediate"):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    def url(self, database):
        return f"postgresql://moodwatch:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self, options="TEMPLATE migrated"):
        """The URL of a new database, by default one that holds an empty store with an id of its own."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} {options}")
        if options == "TEMPLATE migrated":
            self.execute(f"UPDATE identity SET store_id = '{uuid.uuid4().hex}'", name)
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, program, *arguments):
        command = [postgres_program(program), *arguments, "--pgdata", self.data]
        result = subprocess.run(command, user=self._user, cwd="/", capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def postgres_server(fsync="off"):
    try:
        import psycopg  # noqa: F401
    except ImportError:
        unavailable("needs psycopg: pip install -e '.[postgres]'")
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="moodwatch-postgres-") as folder:
        server = PostgresServer(Path(folder), fsync)
        server.start()
        try:
            server.execute("CREATE DATABASE migrated")
            Store(server.url("migrated")).close()
            yield server
        finally:
            server.stop()

"""PostgreSQL, from the binaries that are installed."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import sqlalchemy as sa

from engines.base import SqlAlchemyEngine, free_port


class PostgreSQL(SqlAlchemyEngine):
    name = "postgresql"

    @staticmethod
    def binaries():
        """The folder of initdb, pg_ctl and psql. Debian keeps it off the PATH."""
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        found = debian[-1] if debian else shutil.which("initdb")
        return Path(found).resolve().parent if found else None

    @classmethod
    def missing(cls):
        if cls.binaries() is None:
            return "initdb (apt-get install postgresql)"
        if importlib.util.find_spec("psycopg") is None:
            return "the Python package psycopg"
        return None

    def start(self):
        # PostgreSQL refuses to run as root, and no other user may enter pytest's own temporary folder.
        self._home = Path(tempfile.mkdtemp(prefix="sqlenc-postgresql-"))
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._home, self._user)
        initdb = ["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        try:
            # Most servers sort text by a language's rules, which sqlenc must not mistake for code-point order.
            self._run(*initdb, "--locale-provider=icu", "--icu-locale=en-US")
        except RuntimeError:
            self._run(*initdb)
        self.port = free_port()
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        if (self._home / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "-w", "-m", "immediate", "stop")
        shutil.rmtree(self._home)

    def create_database(self, directory):
        self.database = self.new_name("test")
        self._administer(f"create database {self.database}")
        return self._url(self.database)

    def drop_database(self):
        self._administer(f"drop database {self.database} with (force)")

    def _url(self, database):
        return f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/{database}"

    def _administer(self, sql):
        server = sa.create_engine(self._url("postgres"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with server.connect() as connection:
            connection.exec_driver_sql(sql)

    def _run(self, program, *arguments):
        command = [self.binaries() / program, *arguments]
        done = subprocess.run(command, cwd=self._home, user=self._user, capture_output=True, text=True, check=False)
        if done.returncode:
            log = self._home / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}")

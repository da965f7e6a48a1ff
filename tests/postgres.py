"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.tools import installed_programs
from tests.waiting import free_port, wait_for

PASSWORD = "s3cret-of-the-database"


class Postgres:
    def __init__(self, standby_of=None):
        self._primary = standby_of

    def __enter__(self):
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="kubelapse-postgres-")), free_port()
        self._programs = installed_programs("postgresql")
        self._as_user = {"cwd": self._folder}
        if os.geteuid() == 0:
            # It refuses to run as root, and another user may not be able to reach the checkout.
            self._as_user |= {"user": "nobody"}
            shutil.chown(self._folder, "nobody")
            if subprocess.run(["test", "-x", self._programs / "postgres"], **self._as_user).returncode:
                self._programs = (
                    shutil.copytree(self._programs.parent, self._folder / "programs", symlinks=True) / "bin"
                )
        if self._primary:
            self._run("pg_basebackup", "-RD", "data", "-c", "fast", "--no-sync", "-d", self._primary.url(""))
        else:
            (self._folder / "password").write_text(PASSWORD)
            options = "-D data -U kubelapse -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
            self._run("initdb", *options.split())
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://kubelapse:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self, *options):
        command = [self._programs / "postgres", *f"-D data -h 127.0.0.1 -p {self.port}".split(), "-k", ""]
        self._process = subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL, **self._as_user)
        wait_for(self._answers, "PostgreSQL")

    def crash(self):
        """Ends every connection at once, and leaves the next start to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def hand_over_to(self, standby):
        """A planned switchover. This one goes on at the same address, as a standby."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        standby._run("pg_ctl", "-D", "data", "promote")
        (self._folder / "data" / "standby.signal").touch()
        self.start("-c", f"primary_conninfo={standby.url('')}")

    def _run(self, program, *options):
        command = [self._programs / program, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_user)

    def _answers(self):
        assert self._process.poll() is None
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

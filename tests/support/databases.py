"""Fixtures for an empty database of either kind."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psutil
import psycopg
import pytest

from tests.support.servers import free_port, program


class Postgres:
    """A throwaway server on loopback. Each of its settings is `NAME=VALUE`."""

    def __init__(self, *settings):
        self._settings = "".join(f" -c {setting}" for setting in settings)
        self._bin = Path(program("pg_ctl", *map(str, Path("/usr/lib/postgresql").glob("*/bin")))).parent
        self._folder = tempfile.mkdtemp(prefix="trunkline-pg-")
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self.port = free_port()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, name, *arguments):
        command = [self._bin / name, "-D", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}{self._settings}"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def processes(self):
        server = psutil.Process(int(Path(self._folder, "postmaster.pid").read_text().split()[0]))
        return [server, *server.children()]

    def new_database(self, options=""):
        base, name = f"postgresql://postgres@127.0.0.1:{self.port}", f"test_{uuid4().hex}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{base}/{name}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)


@contextmanager
def pgbouncer(url, mode, **settings):
    """A real PgBouncer in front of that database. Gives the URL that leads through it."""
    target, port = psycopg.conninfo.conninfo_to_dict(url), free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
    settings |= {"auth_type": "any", "pool_mode": mode}
    lines = ["[databases]", f"* = host=127.0.0.1 port={target['port']} user={target['user']}", "[pgbouncer]"]
    lines += [f"{name} = {value}" for name, value in settings.items()]
    pooled = f"postgresql://{target['user']}@127.0.0.1:{port}/{target['dbname']}"
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        Path(file.name).write_text("\n".join(lines) + "\n")
        Path(file.name).chmod(0o644)
        command = [program("pgbouncer", "/usr/sbin"), "-q", file.name]
        with subprocess.Popen(command, user="nobody" if os.geteuid() == 0 else None) as process:
            try:
                while not _accepts(pooled):
                    assert process.poll() is None
                    time.sleep(0.05)
                yield pooled
            finally:
                process.kill()


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/hub.db"
    return request.getfixturevalue("postgres").new_database()

"""Fixtures for an empty database on each engine of the semantic layer.

TRUNKLINE_TEST_ENGINES replaces the list of engines. Beside their names it takes `chdb`, and the URL of a
throwaway MySQL or Trino server.
"""

import csv
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import duckdb
import psycopg
import pymysql
import pytest

from tests.support.databases import Postgres
from tests.support.servers import free_port, program

ENGINES = os.environ.get("TRUNKLINE_TEST_ENGINES", "sqlite postgresql duckdb mariadb").split()


class MariaDB:
    """A throwaway server on loopback. It knows no time zones, as most do not, and its own is not UTC."""

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="trunkline-maria-")
        options = ["--no-defaults", f"--datadir={self._folder}", "--innodb-log-file-size=8M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        install = [program("mariadb-install-db"), *options, "--auth-root-authentication-method=normal"]
        subprocess.run([*install, "--skip-test-db"], check=True, capture_output=True)
        port = free_port()
        options += [f"--socket={self._folder}/socket", "--bind-address=127.0.0.1", f"--port={port}"]
        options += ["--default-time-zone=-07:00", "--innodb-flush-log-at-trx-commit=0"]
        command = [program("mariadbd", "/usr/sbin"), *options, "--character-set-server=utf8mb4"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.url = f"mariadb://root@127.0.0.1:{port}"
        while True:
            try:
                pymysql.connect(host="127.0.0.1", port=port, user="root").close()
                return self
            except pymysql.OperationalError:
                assert self._process.poll() is None, "MariaDB did not start"
                time.sleep(0.05)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


class Store:
    """An empty database that a test can write to. Types have their PostgreSQL names."""

    def __init__(self, name, url, types=None):
        self.name, self.url, self._types = name, url, types or {}

    def table(self, name, columns, rows):
        """`columns` is such as "id integer, at timestamptz"."""
        pairs = [column.split(maxsplit=1) for column in re.split(r",(?![ \d]+\))", columns)]
        types = [self._type(kind) for _, kind in pairs]
        self._create(
            name, ", ".join(f"{column} {kind}" for (column, _), kind in zip(pairs, types, strict=True))
        )
        for at in range(0, len(rows), 2000):
            values = (", ".join(map(self._literal, row, types)) for row in rows[at : at + 2000])
            self.sql(f"INSERT INTO {name} VALUES ({'), ('.join(values)})")

    def sql(self, *statements):
        """The rows of the last statement."""
        with closing(self._connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
                rows = list(map(list, cursor.fetchall())) if cursor.description else []
            return rows

    def _create(self, name, columns):
        self.sql(f"CREATE TABLE {name} ({columns})")

    def _type(self, kind):
        return self._types.get(kind, kind)

    def _literal(self, value, kind):
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
            value = value if self.name in ("postgresql", "duckdb", "sqlite") else value.replace(tzinfo=None)
        if not isinstance(value, str | date):
            return "NULL" if value is None else str(value)
        text = str(value).replace("\\", "\\\\") if self.name in ("mysql", "clickhouse") else str(value)
        return "'" + text.replace("'", "''") + "'"


class SQLiteStore(Store):
    def __init__(self, folder):
        self._path = folder / "warehouse.db"
        super().__init__("sqlite", f"sqlite:///{self._path}")

    def _connect(self):
        return sqlite3.connect(self._path, isolation_level=None)


class DuckDBStore(Store):
    def __init__(self, folder, name="warehouse"):
        self.path = folder / f"{name}.duckdb"
        super().__init__("duckdb", f"duckdb:///{self.path}")

    def _connect(self):
        return duckdb.connect(self.path)

    def table(self, name, columns, rows):
        """A file loads many times faster than INSERT."""
        self._create(name, columns)
        with tempfile.NamedTemporaryFile("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([r"\N" if it is None else it for it in row] for row in rows)
            file.flush()
            self.sql(rf"COPY {name} FROM '{file.name}' (AUTO_DETECT false, HEADER false, NULL '\N')")

    def exported(self, format):
        """Write each table to a file of that format, and return the URL of their folder."""
        folder = self.path.with_name(format)
        folder.mkdir()
        for schema, table in self.sql("SELECT table_schema, table_name FROM information_schema.tables"):
            self.sql(f"COPY {schema}.{table} TO '{folder}/{table}.{format}'")
        return f"duckdb:///{folder}"


class PostgreSQLStore(Store):
    def __init__(self, url):
        super().__init__("postgresql", url, {"double": "double precision"})
        self.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET timezone = 'America/Denver'")

    def _connect(self):
        return psycopg.connect(self.url, autocommit=True)


class MySQLStore(Store):
    def __init__(self, server):
        self._server = urlsplit(server)
        self._database = None
        name = f"test_{uuid4().hex}"
        types = {
            "text": "varchar(200)",
            "real": "float",
            "timestamp": "datetime",
            "timestamptz": "timestamp null",
        }
        super().__init__("mysql", f"{server}/{name}", types)
        self.sql(f"CREATE DATABASE {name}")
        self._database = name

    def _connect(self):
        address = {"host": self._server.hostname, "port": self._server.port, "user": self._server.username}
        in_utc = "SET time_zone = '+00:00'"
        return pymysql.connect(**address, database=self._database, autocommit=True, init_command=in_utc)


class ClickHouseStore(Store):
    def __init__(self, folder):
        self._folder = folder
        self._database = "default"
        name = f"test_{uuid4().hex}"
        types = {"timestamp": "DateTime('UTC')", "timestamptz": "DateTime64(3, 'America/Denver')"}
        super().__init__("clickhouse", f"chdb:///{folder}?database={name}", types)
        self.sql(f"CREATE DATABASE {name}")
        self._database = name

    def sql(self, *statements):
        import clickhouse_connect

        options = {"interface": "chdb", "path": str(self._folder), "database": self._database}
        with closing(clickhouse_connect.get_client(**options)) as client:
            *others, last = statements
            for statement in others:
                client.command(statement)
            return (
                list(map(list, client.query(last).result_rows))
                if last.startswith("SELECT")
                else client.command(last)
            )

    def _create(self, name, columns):
        self.sql(f"CREATE TABLE {name} ({columns}) ENGINE = MergeTree ORDER BY ()")

    def _type(self, kind):
        return f"Nullable({super()._type(kind)})"

    def _literal(self, value, kind):
        text = super()._literal(value, kind)
        return f"toDateTime({text}, 'UTC')" if value and "Denver" in kind else text


class TrinoStore(Store):
    def __init__(self, catalog, schema=None):
        self._server = urlsplit(catalog)
        self._schema = schema or f"test_{uuid4().hex}"
        types = {"text": "varchar", "timestamptz": "timestamp with time zone"}
        super().__init__("trino", f"{catalog}/{self._schema}", types)
        self.sql(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")

    def _connect(self):
        import trino

        server = self._server
        return trino.dbapi.connect(
            server.hostname,
            server.port,
            server.username,
            catalog=server.path[1:],
            schema=self._schema,
            timezone="UTC",
        )

    def _literal(self, value, kind):
        text = super()._literal(value, kind)
        if value is None or kind == "varchar":
            return text
        if kind.startswith("timestamp"):
            return f"TIMESTAMP {text}" + (" AT TIME ZONE 'America/Denver'" if "zone" in kind else "")
        return f"{kind} '{value}'" if kind in ("date", "double", "real") else text


class Stores(ExitStack):
    """Makes empty databases, and starts each engine's server when it is first needed."""

    def __init__(self, postgres=None):
        super().__init__()
        self._postgres = postgres or (lambda: self.enter_context(Postgres("fsync=off")))
        self._started = {}

    def new(self, engine):
        if engine in ("sqlite", "duckdb"):
            return {"sqlite": SQLiteStore, "duckdb": DuckDBStore}[engine](self._folder())
        if engine == "postgresql":
            return PostgreSQLStore(self._once(engine, self._postgres).new_database())
        if engine == "mariadb":
            return MySQLStore(self._once(engine, lambda: self.enter_context(MariaDB())).url)
        if engine == "chdb":  # a process can open only one folder
            return ClickHouseStore(self._once(engine, self._folder))
        return TrinoStore(engine) if engine.startswith("trino:") else MySQLStore(engine)

    def _folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="trunkline-store-")))

    def _once(self, engine, start):
        if engine not in self._started:
            self._started[engine] = start()
        return self._started[engine]


@pytest.fixture(scope="session")
def stores(request):
    with Stores(lambda: request.getfixturevalue("postgres")) as made:
        yield made


@pytest.fixture(params=ENGINES, ids=lambda engine: engine.partition(":")[0])
def store(request, stores):
    return stores.new(request.param)

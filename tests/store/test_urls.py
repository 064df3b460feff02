"""Database URLs with odd characters, for the hub's own database and a semantic layer's."""

import tempfile
import traceback
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from tests.semantic.library import Database as Warehouse
from tests.semantic.library import rows
from tests.support.databases import Postgres, pgbouncer
from trunkline import ConfigError
from trunkline.hub.config import load_config
from trunkline.store.database import Database
from trunkline.store.engine.urls import parse_url

PASSWORD = "plum p@ss/kiwi?fig#lime:+&=é"
LAYER = "tables: {t: }\nmetrics: {total: {table: t}}"


@pytest.fixture(scope="module")
def place():
    """The host and database of a server that checks the password of `ann@corp`."""
    with tempfile.NamedTemporaryFile("w") as rules:
        Path(rules.name).write_text(
            "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        Path(rules.name).chmod(0o644)
        with Postgres(f"hba_file={rules.name}", "fsync=off") as server:
            with psycopg.connect(url := server.new_database()) as connection:
                connection.execute(f"CREATE ROLE \"ann@corp\" LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
                connection.execute("CREATE TABLE t AS SELECT 1")
            yield url.partition("@")[2]


def spellings(place, password):
    urls = [
        f"postgresql://ann@corp:{password}@{place}",
        f"postgres://ann%40corp:{quote(password, safe='')}@{place}?options=-c work_mem=8MB",
        f"postgresql://{place}?user=ann@corp&password={quote(password)}&sslpassword=plum&options=-c%20work_mem%3D8MB",
    ]
    assert {parse_url(url).host for url in urls} == {"127.0.0.1"}
    return urls


async def open_hubs(url, _):
    async with Database(url):
        pass


async def ask_layer(url, folder):
    assert rows(await Warehouse(url, folder, LAYER).query(metrics=["total"])) == [[1]]


@pytest.mark.parametrize("use", [open_hubs, ask_layer])
async def test_any_password_works_and_no_error_quotes_one(place, tmp_path, use):
    for url in spellings(place, PASSWORD):
        await use(url, tmp_path)
    for url in spellings(place, f"{PASSWORD} wrong"):
        with pytest.raises(ConfigError, match="password authentication failed") as caught:
            await use(url, tmp_path)
        told = "".join(traceback.format_exception(caught.value))
        assert not [word for word in ("plum", "kiwi", "lime") if word in told]


async def test_a_layer_works_through_a_pooler(postgres, tmp_path):
    Warehouse(url := postgres.new_database(), tmp_path).table("t (x INTEGER)", [(1,)])
    with pgbouncer(url, "transaction") as pooled:
        await ask_layer(pooled, tmp_path)


async def test_a_folder_whose_name_looks_like_part_of_a_url_holds_its_database(tmp_path):
    (folder := tmp_path / "100%20 sure? #1").mkdir()
    (folder / "trunkline.yaml").write_text("")
    await open_hubs(load_config(folder / "trunkline.yaml").database_url, None)
    assert (folder / "trunkline.db").exists()

"""The shop's sample data: invented, reproducible, and dated relative to today."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

from trunkline.demo.rules import today
from trunkline.demo.sample.catalog import add_catalog, add_offers, add_stores, add_users, add_warehouses
from trunkline.demo.sample.orders import add_orders
from trunkline.demo.sample.reviews import add_reviews
from trunkline.demo.sample.writer import Writer, moment

NOTICE = "Sample data. Every person, brand, product, order and review here is invented."
_SCHEMA = Path(__file__).parent.with_name("schema.sql")


def database_path(folder: Path) -> Path:
    return folder / "shop.db"


def prepare_data(folder: Path, *, reset: bool = False, scale: int = 1) -> Path:
    """Create the shop's database in a folder, or bring the one that is there up to today.

    Args:
        reset: Discard what is there. Stop the shop's agents first.
        scale: How many times the usual number of customers, products, orders and reviews to create.
    """
    path = database_path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if reset:
        for suffix in ("", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
    # One transaction, so that processes which start together do the work once, and none sees half of it.
    with closing(sqlite3.connect(path, timeout=60)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sample'").fetchone():
            _move_to_today(db)
        else:
            _create(db, scale)
    return path


def _create(db: sqlite3.Connection, scale: int) -> None:
    for statement in _SCHEMA.read_text(encoding="utf-8").split(";\n"):  # executescript would commit
        db.execute(statement)
    writer = Writer(db, scale)
    writer.add("sample", NOTICE, today().isoformat())
    for name in ("orders", "users", "products", "returns", "stock"):
        writer.add("sources", name, "live", None, None)
    writer.add("sources", "reviews", "nightly", moment(-3, hour=2), 24 * 3600)
    for add in (add_users, add_catalog, add_warehouses, add_stores, add_offers, add_orders, add_reviews):
        add(writer)


def _move_to_today(db: sqlite3.Connection) -> None:
    """Move every date on by the days that have passed, so that the planted cases hold for ever."""
    days = (today() - date.fromisoformat(db.execute("SELECT today FROM sample").fetchone()[0])).days
    if not days:
        return
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND (c.name GLOB '*_on' OR c.name GLOB '*_at')"
    ).fetchall()
    for table, column in columns:
        kind = "date" if column.endswith("_on") else "datetime"
        moved = f"{kind}({column}, '{days:+} days')"
        if column not in ("due_on", "starts_on", "ends_on"):
            moved = f"min({moved}, {kind}('now'))"  # what a user did since must not land in the future
        db.execute(f"UPDATE {table} SET {column} = {moved}")
    db.execute("UPDATE sample SET today = ?", [today().isoformat()])

"""What the parts of the data generator share."""

import random
import sqlite3
from datetime import timedelta
from typing import Any

from trunkline.demo.rules import today


def day(offset: int) -> str:
    """The date this many days from today."""
    return (today() + timedelta(offset)).isoformat()


def moment(offset: int, hour: int) -> str:
    return f"{day(offset)} {hour:02}:00:00"


class Writer:
    def __init__(self, db: sqlite3.Connection, scale: int) -> None:
        self.db = db
        self.scale = scale
        self.random = random.Random(7)

    def add(self, table: str, *values: Any) -> None:
        """Insert a row, with its values in the order of schema.sql."""
        self.db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        return self.db.execute(query, values).fetchall()

    def product(self, words: str) -> int:
        """The id of the first product with these words in its name."""
        return int(self.rows("SELECT id FROM products WHERE instr(name, ?) LIMIT 1", words)[0]["id"])

"""The shop's database, as the tools reach it."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

from trunkline import ConfigError, Context, Matcher, ToolError

Row = sqlite3.Row
Output = dict[str, Any]
"""What a tool returns: a lead sentence under "summary", then values, and lists of dicts for tables."""


class Shop:
    """What a specialist's start-up hook opens. Tools run on worker threads, and take turns at it."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise ConfigError(f"There is no shop at {path}. Create it with prepare_data.")
        self.matcher = Matcher()
        self._lock = threading.RLock()
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.row_factory = Row
        self._db.execute("PRAGMA foreign_keys = ON")

    def run(self, sql: str, *values: Any) -> list[Row]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    def first(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.run(sql, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other thread or process writes meanwhile, so what is checked inside still holds at the end."""
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        with self._lock:
            self._db.close()


def shop_of(context: Context) -> Shop:
    shop: Shop = context.state
    return shop


def find_account(context: Context) -> Row | None:
    return shop_of(context).first("SELECT * FROM users WHERE email = ?", context.asker.email)


def account(context: Context) -> Row:
    """The asker's own account. No tool takes a user as an argument, so no model can act for another."""
    if user := find_account(context):
        return user
    raise ToolError("That needs a shop account, and I cannot find one for you.")


def once(write: Callable[..., Output]) -> Callable[..., Output]:
    """Run a tool in one transaction. A repeat of the same call gets the first result, and changes nothing."""

    @wraps(write)
    def guarded(context: Context, **arguments: Any) -> Output:
        shop = shop_of(context)
        key = context.idempotency_key
        with shop.transaction():
            if done := shop.first("SELECT result FROM completed_writes WHERE key = ?", key):
                return dict(json.loads(done["result"]))
            result = write(context, **arguments)
            shop.run("INSERT INTO completed_writes VALUES (?, ?)", key, json.dumps(result))
            return result

    return guarded

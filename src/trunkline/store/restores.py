"""Making a restored database safe: what was under way in the backup may have happened since."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from trunkline.store.upgrade import version_table


def void_unfinished(execute: Callable[[str], object]) -> None:
    """Run plain SQL, which holds for either database and for every released schema."""
    now = time.time()
    execute("UPDATE turns SET stopping = true WHERE owner > '' AND NOT background")
    for table in ("approvals", "actions"):
        execute(f"UPDATE {table} SET state = 'void' WHERE state = 'pending' AND expires > {now}")
        # A decision that was still on its way must not be opened again either.
        execute(f"UPDATE {table} SET expires = {now} WHERE expires > {now}")


def void_first_schemas_backup(file: Path) -> None:
    """Backups of schema 0001 hold pending approvals. Unlike a live database, they are not in WAL mode."""
    # Whatever is wrong with the file is reported when the hub opens it.
    with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as database, database:
        if database.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            return
        if database.execute(f"SELECT * FROM {version_table.name}").fetchone() == ("0001",):
            void_unfinished(database.execute)

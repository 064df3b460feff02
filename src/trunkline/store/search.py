"""Finding threads by their words. It is done here since neither database folds every script's case."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from trunkline.core.words import folded
from trunkline.store.tables.threads import turns

BATCH = 100


def threads_holding(
    connection: Connection, candidates: Sequence[Row[*tuple[Any, ...]]], terms: Sequence[str]
) -> Iterator[Row[*tuple[Any, ...]]]:
    """Those that have each term somewhere in their title, messages or replies. It reads only as needed."""
    for start in range(0, len(candidates), BATCH):
        batch = candidates[start : start + BATCH]
        missing = {thread.id: _absent(terms, thread.title) for thread in batch}
        undecided = [thread_id for thread_id, left in missing.items() if left]
        query = select(turns.c.thread_id, turns.c.message, turns.c.reply).where(
            turns.c.thread_id.in_(undecided)
        )
        for thread_id, message, reply in connection.execute(query):
            if missing[thread_id]:
                missing[thread_id] = _absent(missing[thread_id], f"{message}\n{reply or ''}")
        yield from (thread for thread in batch if not missing[thread.id])


def _absent(terms: Sequence[str], text: str) -> list[str]:
    searched = folded(text)
    return [term for term in terms if term not in searched]

"""Storing the tokens that were used."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, insert

from trunkline.core.askers import Asker
from trunkline.store.engine.prepared import Prepared
from trunkline.store.tables.threads import usage

_ADD = Prepared(insert(usage))


@dataclass(slots=True)
class Tokens:
    input: int = 0
    output: int = 0
    cached: int = 0


def add(
    connection: Connection, user: Asker, turn_id: str, by_model: Mapping[str, Tokens], *, ends_turn: bool
) -> None:
    """With `ends_turn`, the first row is the one by which the turn inspector lists the turn."""
    whose = {"tenant": user.tenant, "user_id": user.id, "key_id": user.key_id, "turn_id": turn_id}
    now = time.time()
    for index, (model, tokens) in enumerate(by_model.items()):
        counts = {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cached_tokens": tokens.cached,
        }
        _ADD(connection, whose | counts | {"at": now, "model": model, "lists_turn": ends_turn and index == 0})

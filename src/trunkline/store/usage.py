"""Storing the tokens that were used."""

import time
from collections import Counter
from collections.abc import Mapping

from sqlalchemy import Connection, insert

from trunkline.core.askers import Asker
from trunkline.store.engine.prepared import Prepared
from trunkline.store.tables.threads import usage

_ADD = Prepared(insert(usage))


def add(
    connection: Connection,
    user: Asker,
    turn_id: str,
    by_model: Mapping[str, Counter[str]],
    *,
    ends_turn: bool,
) -> None:
    """Store a row for each model. With `ends_turn`, the turn inspector lists the turn by the first."""
    row = {"tenant": user.tenant, "user_id": user.id, "key_id": user.key_id, "turn_id": turn_id}
    now = time.time()
    for index, (model, tokens) in enumerate(by_model.items()):
        counts = {name: tokens[name] for name in ("input_tokens", "output_tokens", "cached_tokens")}
        _ADD(connection, row | counts | {"at": now, "model": model, "lists_turn": ends_turn and index == 0})

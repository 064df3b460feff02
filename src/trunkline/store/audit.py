"""The audit log."""

import time
from typing import Any

from sqlalchemy import Connection, insert

from trunkline.core.askers import Asker
from trunkline.core.requests import new_id
from trunkline.store.schema import encode
from trunkline.store.tables.audit import audit


def record(connection: Connection, actor: Asker, action: str, subject: str, **details: Any) -> None:
    """Write it in the transaction that makes the change, so that neither exists without the other."""
    row = {"id": new_id(), "tenant": actor.tenant, "at": time.time(), "actor": actor.email or actor.id}
    connection.execute(insert(audit).values(action=action, subject=subject, details=encode(details), **row))

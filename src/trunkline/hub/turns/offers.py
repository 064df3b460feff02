"""An agent's approval, as the hub offers it to a person."""

import base64
import hashlib
from dataclasses import replace

from trunkline.core.askers import Asker
from trunkline.core.events import Approval, Json, as_json
from trunkline.hub.turns.jobs import Held, dump_asker
from trunkline.store.schema import encode

CODE_LENGTH = 6


def offer(user: Asker, thread_id: str, approval: Approval, held: Held) -> tuple[Approval, Json]:
    """What the person sees, under an id of the hub's own, and the row that remembers it."""
    digest = hashlib.sha256(
        encode([thread_id, held.agent_key, approval.id, approval.digest]).encode()
    ).digest()
    shown = replace(approval, id=digest[:16].hex(), code=base64.b32encode(digest[16:]).decode()[:CODE_LENGTH])
    row: Json = {"id": shown.id, "code": shown.code, "role": shown.role, "expires": shown.expires_at}
    row |= {"thread_id": thread_id, "tenant": user.tenant, "user_id": user.id}
    return shown, row | {"shown": encode(as_json(shown)), "held": encode([dump_asker(user), held])}

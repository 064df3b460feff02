"""A server's question to a user. It is in the database, since the reply may come to any replica."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson
from sqlalchemy import Connection

from trunkline.connectors.base import Link
from trunkline.core.events import Json
from trunkline.core.records import load_record
from trunkline.core.requests import Request, new_id
from trunkline.store import actions

Stage = Literal[
    "open",
    "answered",  # the reply waits for the process that holds the call
    "taken",  # that process has passed it on
    "ended",
    "lapsed",  # the call ended without the reply
]


@dataclass(frozen=True, slots=True)
class OpenQuestion:
    tool: str
    arguments: Json
    requests: dict[str, Json]
    """The server's elicitations, by its keys for them."""
    request_state: str | None = None
    """What the server wants back when the call is sent again with the replies."""
    is_held: bool = False
    """The call is still under way in some process, as in the versions of MCP before 2026-07-28."""
    was_error: bool = False
    """The server refused the call until the user has visited a page, and takes no reply."""
    task_id: str = ""
    approval_id: str = ""
    """The approval that let the call begin."""
    responses: dict[str, Json] = field(default_factory=dict)
    values: Json = field(default_factory=dict)
    """What the user has given so far for the current form."""
    stage: Stage = "open"
    outcome: Json = field(default_factory=dict)
    """The `result` or `error` of a held call that has ended."""
    id: str = field(default_factory=new_id)

    @property
    def current(self) -> str | None:
        """The key of the first elicitation that has no reply."""
        return next((key for key in self.requests if key not in self.responses), None)


class QuestionStore:
    """The one question that a user's conversation with a server can have open.

    It is kept and erased with the specialist's memory. Arguments may be secret, so it is sealed.
    """

    def __init__(self, link: Link, request: Request) -> None:
        assert link.host.vault
        self._vault = link.host.vault
        self._database = link.host.database
        self._thread_id = self._database.current_thread.get()
        self._key = {
            "agent": f"{link.key} question",
            "asker": request.asker.id,
            "context_id": request.context_id,
        }

    async def read(self) -> OpenQuestion | None:
        return self._load(await self._database.read(lambda db: actions.recall(db, self._key)))

    async def put(self, question: OpenQuestion) -> None:
        sealed = self._seal(question)
        await self._database.write(
            lambda db: actions.remember(db, self._key, lambda _: sealed, self._thread_id)
        )

    async def change(self, seen: OpenQuestion, **changes: Any) -> bool:
        """Return False, and change nothing, if the question is not as it was `seen`."""

        def change(connection: Connection) -> bool:
            if self._load(actions.recall(connection, self._key, locked=True)) != seen:
                return False
            sealed = self._seal(replace(seen, **changes))
            actions.remember(connection, self._key, lambda _: sealed, self._thread_id)
            return True

        return await self._database.write(change)

    async def drop(self) -> OpenQuestion | None:
        """Remove the question, and return it to only one of those who try."""
        return self._load(await self._database.write(lambda db: actions.take_memory(db, self._key)))

    def _seal(self, question: OpenQuestion) -> str:
        return self._vault.seal(orjson.dumps(question).decode())

    def _load(self, sealed: str | None) -> OpenQuestion | None:
        return load_record(OpenQuestion, orjson.loads(self._vault.unseal(sealed))) if sealed else None

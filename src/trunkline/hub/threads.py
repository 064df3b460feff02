"""A user's threads: listing, reading, renaming and deleting them."""

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput
from trunkline.core.events import File, Json
from trunkline.hub.erasure import erase_threads
from trunkline.hub.turns.jobs import check_text
from trunkline.hub.turns.service import Turns
from trunkline.store import approvals, threads
from trunkline.store.threads import AnyRow
from trunkline.store.turns import TITLE_LENGTH

PAGE_TURNS = 30


class Threads:
    """Someone else's thread is `NotFound`, just as one that does not exist."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self._database = turns, turns.services.database

    async def latest(
        self, user: Asker, words: str = "", before: float | None = None, limit: int = 50
    ) -> list[Json]:
        """Newest first. `words` are looked for in titles and messages; `before` is an `updated` time."""
        check_text(words, "search")
        found = await self._database.read(lambda db: threads.list_threads(db, user, words, before, limit))
        return list(map(_heading, found))

    async def get(self, user: Asker, thread_id: str) -> Json:
        """The thread with its `messages`, oldest first, and the ids of the turns that are still `running`."""

        def read(connection: Connection) -> Json:
            thread, turns = threads.thread_turns(connection, user, thread_id)
            states = approvals.approval_states(connection, thread_id)
            messages = [message for turn in turns for message in _messages(turn, states)]
            running = [_running(turn) for turn in turns if turn.owner]
            return _heading(thread) | {"messages": messages, "running": running}

        return await self._database.read(read)

    async def page(
        self, user: Asker, thread_id: str, before: str | None = None, after: str | None = None
    ) -> Json:
        """Like `get`, with only the turns `after` one, or else the last few of all or of those `before` one.

        It also says if there are `earlier` ones, and has the state and code of all the thread's `approvals`.
        """
        check_text(f"{before}{after}", "turn id")

        def read(connection: Connection) -> Json:
            thread = threads.get_thread(connection, user, thread_id)
            # First, so that a turn which ends meanwhile is in both lists, and not in neither.
            running = threads.running_turns(connection, thread_id)
            found = threads.turns_between(
                connection, thread_id, after, before, None if after else PAGE_TURNS + 1
            )
            turns = found if after else found[-PAGE_TURNS:]
            codes = threads.approval_codes(connection, thread_id)
            states = approvals.approval_states(connection, thread_id)
            return _heading(thread) | {
                "messages": [message for turn in turns for message in _messages(turn, states)],
                "running": list(map(_running, running)),
                "earlier": len(found) > len(turns),
                "approvals": {
                    id: {"state": states.get(id, "expired"), "code": code} for id, code in codes.items()
                },
            }

        return await self._database.read(read)

    async def sources(self, user: Asker, thread_id: str, turn_id: str) -> tuple[list[Json], float]:
        """Those of one answer, and when it was given."""
        turn = await self._database.read(lambda db: threads.finished_turn(db, user, thread_id, turn_id))
        return orjson.loads(turn.result)["sources"], turn.ended

    async def rename(self, user: Asker, thread_id: str, title: str) -> None:
        check_text(title := " ".join(title.split()), "title")
        if not 0 < len(title) <= TITLE_LENGTH:
            raise BadInput(f"A title has 1 to {TITLE_LENGTH} characters.")
        await self._database.write(lambda db: threads.rename_thread(db, user, thread_id, title))

    async def delete(self, user: Asker, thread_id: str) -> None:
        await self._turns.stop(user, thread_id)
        await self._database.write(lambda db: threads.delete_thread(db, user, thread_id))
        await erase_threads(self._database, [thread_id])

    async def file(self, user: Asker, file_id: str) -> File:
        return await self._database.read(lambda db: threads.get_file(db, user, file_id))


def _heading(thread: AnyRow) -> Json:
    return {
        "thread_id": thread.id,
        "title": thread.title,
        "created": thread.created,
        "updated": thread.updated,
    }


def _running(turn: AnyRow) -> Json:
    return {"turn_id": turn.id, "background": turn.background}


def _messages(turn: AnyRow, approval_states: dict[str, str]) -> list[Json]:
    messages: list[Json] = []
    if turn.message:
        files = orjson.loads(turn.job)["files"]
        messages.append(
            {"role": "user", "text": turn.message, "turn_id": turn.id, "at": turn.created, "files": files}
        )
    if turn.result:
        result = orjson.loads(turn.result)
        for approval in result["pending"]:
            approval["state"] = approval_states.get(approval["id"], "expired")
        messages.append({"role": "assistant", "text": turn.reply, "at": turn.ended} | result)
    return messages

"""A user's threads: listing, reading, renaming and deleting them."""

from collections.abc import Sequence

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, Conflict
from trunkline.core.event_json import as_json
from trunkline.core.events import File, Json
from trunkline.core.translation import _
from trunkline.core.words import search_terms
from trunkline.hub.approvals import withdrawal
from trunkline.hub.approvals.offers import Offer, thread_offers
from trunkline.hub.erasure import erase_threads
from trunkline.hub.turns.requests import TurnRequest, check_text
from trunkline.hub.turns.service import Turns
from trunkline.hub.turns.stored import load_turn
from trunkline.store import feedback, threads
from trunkline.store.search import threads_holding
from trunkline.store.threads import AnyRow
from trunkline.store.turns import TITLE_LENGTH, background_turns_of

PAGE_TURNS = 30


class Threads:
    """Someone else's thread is `NotFound`, just as one that does not exist."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._database = turns.services.database

    async def latest(
        self, user: Asker, words: str = "", before: float | None = None, limit: int = 50
    ) -> list[Json]:
        """List the newest first. `words` are sought in titles and messages; `before` is an `updated` time."""
        check_text(words, "search")
        terms = search_terms(words)
        most = None if terms else limit
        found = await self._database.read(lambda db: threads.list_threads(db, user, before, most))
        if terms:
            found = await threads_holding(self._database, found, terms, limit)
        return list(map(_heading, found))

    async def get(self, user: Asker, thread_id: str) -> Json:
        """Read the thread's `messages`, oldest first, and the ids of the turns that are still `running`."""

        def read(connection: Connection) -> Json:
            thread, turns = threads.thread_turns(connection, user, thread_id)
            offers = {offer.shown.id: offer for offer in thread_offers(connection, thread_id)}
            ratings = feedback.of_thread(connection, thread_id)
            messages = [message for turn in turns for message in _messages(turn, offers, ratings)]
            running = [_running(turn) for turn in turns if turn.owner]
            return _heading(thread) | {"messages": messages, "running": running}

        return await self._database.read(read)

    async def page(
        self, user: Asker, thread_id: str, before: str | None = None, after: str | None = None
    ) -> Json:
        """Read only the turns `after` one, or else the last few of all or of those `before` one.

        It also says if there are `earlier` ones, and has the status of all the thread's `approvals`.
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
            offers = {offer.shown.id: offer for offer in thread_offers(connection, thread_id)}
            ratings = feedback.of_thread(connection, thread_id)
            return _heading(thread) | {
                "messages": [message for turn in turns for message in _messages(turn, offers, ratings)],
                "running": list(map(_running, running)),
                "earlier": len(found) > len(turns),
                "approvals": {
                    id: offer.status | {"summary": offer.shown.summary, "role": offer.shown.role}
                    for id, offer in offers.items()
                },
            }

        return await self._database.read(read)

    async def sources(self, user: Asker, thread_id: str, turn_id: str) -> tuple[list[Json], float]:
        """Read the sources of one answer, and when it was given."""
        turn = await self._database.read(lambda db: threads.finished_turn(db, user, thread_id, turn_id))
        return orjson.loads(turn.result)["sources"], turn.ended

    async def rename(self, user: Asker, thread_id: str, title: str) -> None:
        check_text(title := " ".join(title.split()), "title")
        if not 0 < len(title) <= TITLE_LENGTH:
            raise BadInput(_("A title has 1 to {most} characters.", most=TITLE_LENGTH))
        await self._database.write(lambda db: threads.rename_thread(db, user, thread_id, title))

    async def delete(self, user: Asker, thread_id: str, *, withdraw: bool = False) -> None:
        """What waits in the thread is withdrawn. If it waits for someone else, the user must ask for that."""

        def open_offers(connection: Connection) -> list[Offer]:
            threads.get_thread(connection, user, thread_id)
            offers = [offer for offer in thread_offers(connection, thread_id) if offer.is_open]
            if not withdraw and (shown := next((each.shown for each in offers if each.shown.role), None)):
                raise Conflict(
                    f"An action in this thread waits for {shown.role}: {shown.summary} "
                    "Deleting the thread would withdraw it. To do so, pass withdraw=true."
                )
            return offers

        def hide(connection: Connection) -> list[Offer]:
            withdrawn = [
                each for each in open_offers(connection) if withdrawal.withdraw(connection, user, each)
            ]
            threads.delete_thread(connection, user, thread_id)
            return withdrawn

        await self._database.read(open_offers)  # a refusal must not stop anything
        await self._turns.stop(user, thread_id)
        for offer in await self._database.write(hide):
            roster = await self._turns.registry.roster(user)
            withdrawal.cancel_task(self._turns.services, roster, user, offer.action, ())
        await erase_threads(self._database, [thread_id])

    async def background_turns(self, thread_id: str, turn_id: str) -> Sequence[str]:
        """List the turns in which this one's slow agents go on."""
        return await self._database.read(lambda db: background_turns_of(db, thread_id, turn_id))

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


def _messages(turn: AnyRow, offers: dict[str, Offer], ratings: dict[str, Json]) -> list[Json]:
    messages: list[Json] = []
    if turn.message:
        request = TurnRequest.load(turn.job, turn.message)
        files = list(map(as_json, request.files))
        asked = {"role": "user", "text": turn.message, "turn_id": turn.id, "at": turn.created, "files": files}
        if decision := request.decision:  # anyone can type words that look like a decision
            by = None if decision.by.id == request.user.id else decision.by.email or decision.by.role
            asked["decided"] = {"approve": decision.approve, "by": by}
        messages.append(asked)
    if turn.result:
        result = as_json(load_turn(turn))
        del result["reply"]
        for approval in result["pending"]:
            offer = offers.get(approval["id"])
            approval |= offer.status if offer else {"state": "expired", "outcome": None, "reason": ""}
        if turn.id in ratings:
            result["feedback"] = ratings[turn.id]
        messages.append({"role": "assistant", "text": turn.reply, "at": turn.ended} | result)
    return messages

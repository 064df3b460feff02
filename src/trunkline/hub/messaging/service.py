"""The part of the hub that the messaging doors use."""

import time
from dataclasses import replace

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound
from trunkline.core.events import Json, Turn
from trunkline.hub.messaging.conversations import Conversation, Conversations, OpenChannels
from trunkline.hub.messaging.jobs import Job, Jobs
from trunkline.hub.messaging.links import Links
from trunkline.hub.messaging.prompts import Prompts, refresh_job
from trunkline.hub.messaging.sign_ins import SignIns
from trunkline.hub.turns.intake import turn_id_for
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.service import Turns
from trunkline.hub.turns.stored import load_turn
from trunkline.store import turns
from trunkline.store.messaging import conversations, links, prompts


def answer_job(
    door: str, user: Asker, thread_id: str, turn_id: str, delay: float = 0, *, is_late: bool
) -> Job:
    """Make the job that delivers a turn to the conversation of that thread. A turn has only one."""
    payload: Json = {"thread_id": thread_id, "turn_id": turn_id, "locale": user.locale}
    payload |= {"at": time.time(), "is_late": is_late}
    return Job(f"{door}.answer", turn_id, user.tenant, payload, delay=delay)


class Messaging:
    def __init__(self, running: Turns) -> None:
        services = running.services
        self._turns = running
        self.jobs = Jobs(services)
        self.links = Links(services)
        self.sign_ins = SignIns(services)
        self.conversations = Conversations(services)
        self.open_channels = OpenChannels(services)
        self.prompts = Prompts(services, self.jobs)
        self._database = services.database
        self._outbox = services.outbox
        if services.config.doors.messaging:
            services.turn_end_hooks.append(self._on_turn_end)

    async def add_event(self, door: str, person_id: str, job: Job) -> None:
        """Add the job for what a person did. It is erased with their account, if they have one."""

        def write(connection: Connection) -> str | None:
            link = links.of_person(connection, job.tenant, door, person_id)
            return self.jobs.store(connection, replace(job, user_id=link.user_id if link else None))

        await self._outbox.attempt_after(job.kind, write)

    async def add_answer(self, door: str, conversation: Conversation, job: Job) -> bool:
        """Add a turn's delivery, and name a new thread after its message. Returns False for a repeat."""

        def write(connection: Connection) -> bool:
            if conversation.is_empty:
                conversations.entitle(connection, conversation.thread_id, door.title())
            return self.jobs.store(connection, job) is not None

        return await self._database.write(write)

    async def finished_turn(self, user: Asker, turn_id: str) -> Turn | None:
        """Return None while the turn runs. Raises `NotFound` if it is not the user's."""
        row = await self._database.read(lambda db: turns.get_turn(db, user, turn_id))
        return load_turn(row) if row.result else None

    async def turn_begun_by(self, user: Asker, idempotency_key: str) -> TurnStream | None:
        try:
            return await self._turns.attach(user, turn_id_for(TurnRequest(user), idempotency_key))
        except NotFound:
            return None

    def _on_turn_end(self, connection: Connection, request: TurnRequest, turn: Turn) -> None:
        """A door follows the turns that it begins. It hears of a decision or a background task from here."""
        user = request.user
        is_news = turn.decision or not request.message
        if is_news and (row := conversations.of_thread(connection, turn.thread_id)):
            job = answer_job(row.door, user, turn.thread_id, turn.turn_id, is_late=_is_late(request, turn))
            self.jobs.store(connection, job)
        if is_news or turn.wrote or any(notice.kind == "outcome" for notice in turn.notices):
            for door in prompts.doors_in(connection, turn.thread_id):
                self.jobs.store(connection, refresh_job(door, user.tenant, turn.thread_id))


def _is_late(request: TurnRequest, turn: Turn) -> bool:
    """Tell whether the turn comes by itself, and not in response to what the asker has just done."""
    if request.decision:
        return not request.message or request.decision.by.id != request.user.id
    return turn.decision is None  # With one, it is their own withdrawal.

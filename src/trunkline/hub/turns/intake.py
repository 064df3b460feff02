"""Admitting a message: its limits, its idempotency key, and the commit that begins its turn."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, Unavailable
from trunkline.core.events import File
from trunkline.core.locales import machine_timezone
from trunkline.core.requests import new_id
from trunkline.core.translation import _
from trunkline.hub.accounts.ledger import Meter
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.service import Turns
from trunkline.matching.language import language_of
from trunkline.store import threads, turns
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow


class Intake:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._services = turns.services

    async def begin(
        self,
        request: TurnRequest,
        thread_id: str | None,
        idempotency_key: str | None = None,
        also: Callable[[Connection], None] | None = None,
    ) -> TurnStream:
        """Store the message, together with whatever `also` writes, and start on it."""
        self._check_open()
        if earlier := await self.repeated(request, thread_id, idempotency_key):
            return earlier
        if request.files:
            request = replace(request, files=[replace(file, id=new_id()) for file in request.files])
        timezone = self._services.config.assistant.timezone or machine_timezone()
        user = request.user.localized(request.user.timezone or timezone, request.user.locale)
        claim = turns.TurnClaim(turn_id_for(request, idempotency_key), thread_id or new_id(), position=1)

        def store(connection: Connection) -> turns.ThreadState:
            nonlocal request
            request = replace(request, user=_with_language(connection, user, request, thread_id))
            if thread_id is None:
                turns.new_thread(connection, user, claim.thread_id, request.message, length=1)
            else:
                claim.position = turns.extend_thread(connection, user, thread_id)
            replica = self._services.replica
            turns.add_turn(connection, claim, request.message, request.dump(), replica, background=False)
            threads.add_files(connection, claim.thread_id, request.files)
            if also:
                also(connection)
            return turns.read_thread_state(connection, user, claim)

        meter = Meter(self._services.ledger, user, claim.turn_id)
        try:
            await self._admit(request, meter)
            # Should the caller go away just now, the turn is found and run as any orphan is.
            with self._turns.expecting(claim.turn_id):
                thread = await self._services.database.write(store)
        except BaseException as error:
            meter.release()
            if isinstance(error, IntegrityError) and idempotency_key:
                return await self.winner_of_key(request, thread_id, idempotency_key)
            raise
        return self._turns.start(TurnContext(self._services, request, claim), thread, meter)

    async def repeated(
        self, request: TurnRequest, thread_id: str | None, key: str | None
    ) -> TurnStream | None:
        """Find the turn that this idempotency key began, which must have been for the very same request."""
        if not key:
            return None

        def read(connection: Connection) -> AnyRow | None:
            row = turns.find_turn(connection, request.user, turn_id_for(request, key))
            if row and (part := _differing_part(connection, row, request, thread_id)):
                raise Conflict(f"That idempotency key was already used for another {part}.")
            return row

        row = await self._services.database.read(read)
        return await self._turns.attach(request.user, row.id) if row else None

    async def winner_of_key(self, request: TurnRequest, thread_id: str | None, key: str) -> TurnStream:
        """Find the turn that was stored first under this key. One in someone else's thread is a conflict."""
        if earlier := await self.repeated(request, thread_id, key):
            return earlier
        raise Conflict("That idempotency key was already used for another request.")

    async def _admit(self, request: TurnRequest, meter: Meter) -> None:
        """Raise if the turn would pass a limit. Declining calls no model, so no limit stands in its way."""
        if request.decision and not request.decision.approve:
            return
        await meter.reserve(request.message)
        await self._services.rates.check(request.decision.by if request.decision else request.user)
        self._check_open()

    def _check_open(self) -> None:
        if self._turns.closing:
            raise Unavailable(_("The hub is shutting down. Try again shortly."))


def _with_language(connection: Connection, user: Asker, request: TurnRequest, thread_id: str | None) -> Asker:
    """With no locale given, go by the message. One that is too short to tell keeps its thread's language."""
    if user.locale or request.decision:
        return user
    locale = language_of(request.message)
    if locale is None and thread_id and (job := turns.last_job(connection, user, thread_id)):
        locale = TurnRequest.load(job, "").user.locale
    # English is what is assumed anyway, so naming it would only cost tokens.
    return user if locale == "en" else user.localized(locale=locale)


def turn_id_for(request: TurnRequest, idempotency_key: str | None) -> str:
    """A key belongs to whoever sent it, which for a decision need not be the thread's owner."""
    if not idempotency_key:
        return new_id()
    sender = request.decision.by if request.decision else request.user
    return hashlib.sha256(encode([sender.tenant, sender.id, idempotency_key]).encode()).hexdigest()[:32]


def _differing_part(
    connection: Connection, row: AnyRow, request: TurnRequest, thread_id: str | None
) -> str | None:
    first = TurnRequest.load(row.job, row.message)
    stored_files = [
        replace(threads.get_file(connection, request.user, file.id), id="") for file in first.files
    ]
    is_same = {
        "message": first.message == request.message,
        "thread": thread_id == row.thread_id if thread_id else row.position == 1,
        "agent": first.agent == request.agent,
        "file": stored_files == [File(file.name, file.media_type, file.content) for file in request.files],
        "set of instructions": first.instructions == request.instructions,
    }
    return next((part for part, same in is_same.items() if not same), None)

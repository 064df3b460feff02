"""Charging each call to a model to the user for whom it was made."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Unavailable
from trunkline.core.requests import new_id
from trunkline.hub.accounts.budgets import Budgets, Reservation
from trunkline.hub.metrics import Metrics
from trunkline.identity.keyring import Keyring
from trunkline.models.usage import ModelUse, model_user, on_model_use
from trunkline.store import records
from trunkline.store.database import Database

_COUNTS = ("input_tokens", "output_tokens", "cached_tokens")


class Meter:
    """The calls to models of one turn, those of its in-process specialists included."""

    def __init__(self, ledger: "Ledger", user: Asker, turn_id: str) -> None:
        self.uses: list[ModelUse] = []
        self._ledger = ledger
        self._user = user
        self._turn_id = turn_id
        self._reservations: list[Reservation] = []

    async def reserve(self, message: str) -> None:
        """Set a part of the tenant's and the user's budgets aside until `release`, or raise `RateLimited`."""
        self._reservations = await self._ledger.budgets.reserve(self._user, message)

    def release(self) -> None:
        while self._reservations:
            self._reservations.pop().release()

    def attach(self) -> None:
        """Have this task and its children call models on the user's account."""
        on_model_use.set(self.add)
        model_user.set(self._ledger.pseudonym(self._user))

    def add(self, use: ModelUse) -> None:
        self.uses.append(use)
        if tokens := use.input_tokens + use.output_tokens:
            for reservation in self._reservations:
                reservation.spent += tokens
            self._ledger.budgets.count(self._user, tokens)
            self._ledger.metrics.input_tokens.inc(use.input_tokens)
            self._ledger.metrics.output_tokens.inc(use.output_tokens)
            self._ledger.unwritten.setdefault(self, []).append(use)

    def take_unwritten(self) -> list[ModelUse]:
        """Take the uses that are not stored yet. The caller must store them, or give them back."""
        return self._ledger.unwritten.pop(self, [])

    def give_back(self, uses: Sequence[ModelUse]) -> None:
        self._ledger.unwritten.setdefault(self, []).extend(uses)

    def write(self, connection: Connection, uses: Sequence[ModelUse], *, ends_turn: bool) -> None:
        row = {"tenant": self._user.tenant, "user_id": self._user.id, "key_id": self._user.key_id}
        row["turn_id"] = self._turn_id
        last_model = self.uses[-1].model if self.uses else ""
        for index, model in enumerate(dict.fromkeys(use.model for use in uses) or [last_model]):
            own = [use for use in uses if use.model == model]
            counts = {name: sum(getattr(use, name) for use in own) for name in _COUNTS}
            # The turn inspector lists a turn by one of its rows.
            records.add_usage(connection, row | counts, model, lists_turn=ends_turn and index == 0)


class Ledger:
    """A quick turn stores its usage with its reply. `flush` stores the rest, even of a turn with no end."""

    def __init__(self, database: Database, budgets: Budgets, metrics: Metrics, keyring: Keyring) -> None:
        self.budgets = budgets
        self.metrics = metrics
        self.unwritten: dict[Meter, list[ModelUse]] = {}
        self._database = database
        self._keyring = keyring

    def pseudonym(self, user: Asker) -> str:
        """Return the id by which a model's server knows the account. No agent sees the same one."""
        return self._keyring.shown_to(Asker(user.account_id, user.tenant), "\0model", share_identity=False).id

    @asynccontextmanager
    async def charging(self, user: Asker, message: str) -> AsyncIterator[Meter]:
        """Count the calls of some work outside any turn, within the user's budget."""
        meter = Meter(self, user, new_id())
        await meter.reserve(message)
        before = on_model_use.set(meter.add)
        user_before = model_user.set(self.pseudonym(user))
        try:
            yield meter
        finally:
            on_model_use.reset(before)
            model_user.reset(user_before)
            meter.release()

    async def flush(self) -> None:
        taken = self.unwritten
        if not taken:
            return
        self.unwritten = {}

        def write(connection: Connection) -> None:
            for meter, uses in taken.items():
                meter.write(connection, uses, ends_turn=False)

        try:
            await self._database.write(write)
        except Unavailable:
            for meter, uses in taken.items():
                meter.give_back(uses)
            raise

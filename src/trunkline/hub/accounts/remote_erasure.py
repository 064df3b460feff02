"""Asking the agents that a removed user has called to erase what they hold for that user."""

import asyncio
import math

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Unavailable
from trunkline.core.events import Json
from trunkline.hub.fleet.members import LocalMember
from trunkline.hub.fleet.registry import Registry
from trunkline.hub.fleet.rosters import NamedAgent
from trunkline.hub.outbox import Message, Outcome, Sender, Undeliverable
from trunkline.hub.services import Services
from trunkline.store import audit, erasure
from trunkline.store.records import DAY
from trunkline.store.tables.specialists import KEPT_SECONDS

WAIT_SECONDS = 5.0
REPEAT_SECONDS = 60.0

_UNANSWERED = Outcome("it has not answered yet", retry_in=0)


class RemoteErasure(Sender):
    kind = "erasure"
    label = "Erasure at an agent"
    give_up_seconds = KEPT_SECONDS  # By then a specialist has dropped the data by itself.

    def __init__(self, services: Services, registry: Registry) -> None:
        self._services = services
        self._registry = registry

    async def members(self, tenant: str | None) -> dict[str, NamedAgent]:
        fleet = await self._registry.fleet(tenant or "")
        return {item.member.key: item for item in self._registry.listed(tenant or "", fleet)}

    def queue(
        self, connection: Connection, admin: Asker, user: Asker, members: dict[str, NamedAgent]
    ) -> dict[str, str]:
        """Store a message for each agent, and return the agents' names by those messages' ids."""
        rows = erasure.agents_called(connection, user.tenant, user.id)
        called = {(row.agent_key, row.user_id): row.agent for row in rows}
        # With so short a retention, an agent can hold data from a call that is no longer on record.
        if (self._services.config.retention.record_days or math.inf) * DAY < KEPT_SECONDS:
            called |= {(key, user.id): item.name for key, item in members.items()}
        queued = {}
        names = {"admin": admin.email or admin.id, "user": user.email or user.id}
        for (key, user_id), agent in called.items():
            # What an agent in the hub's process holds is erased with the user's threads.
            if key not in members or not isinstance(members[key].member, LocalMember):
                payload = names | {"user_id": user_id, "key": key, "agent": agent}
                # The delay leaves the first attempt to `tell`, unless this process dies.
                message_id = self._services.outbox.add(
                    connection, self.kind, user.tenant, payload, WAIT_SECONDS
                )
                queued[message_id] = agent
        return queued

    async def tell(self, queued: dict[str, str]) -> list[Json]:
        """Make the first attempts, and after a short wait list the agents that have not been told."""
        outcomes = dict.fromkeys(queued, _UNANSWERED)

        async def attempt(message_id: str) -> None:
            outcomes[message_id] = await self._services.outbox.attempt(message_id) or _UNANSWERED

        if attempts := [self._services.spawn(attempt(message_id)) for message_id in queued]:
            await asyncio.wait(attempts, timeout=WAIT_SECONDS)
        untold = {queued[message_id]: outcome for message_id, outcome in outcomes.items() if outcome.problem}
        return [_described(agent, untold[agent]) for agent in sorted(untold)]

    async def send(self, message: Message) -> None:
        listed = (await self.members(message.tenant)).get(message.payload["key"])
        if listed is None:
            raise Undeliverable("it is not among the hub's agents any more")
        member = listed.member
        await member.tried.wait()
        if member.agent is None:
            raise Unavailable(member.problem or "it is disabled")
        if not await member.agent.erase_user(member.shown(Asker(message.payload["user_id"], message.tenant))):
            raise Undeliverable("it offers no way to erase a user's data")

    def describe(self, payload: Json) -> str:
        return str(payload["agent"])

    def record(self, connection: Connection, message: Message, outcome: Outcome) -> None:
        payload = message.payload
        admin = Asker(payload["admin"], message.tenant)
        if outcome.problem:
            if message.attempt == 1 or outcome.retry_in is None:
                details = _described(payload["agent"], outcome)
                audit.record(connection, admin, "user.not_erased", payload["user"], **details)
        elif not payload.get("repeated"):
            audit.record(connection, admin, "user.erased", payload["user"], agent=payload["agent"])
            # A task that was still running there may store its last words after this.
            again = payload | {"repeated": True}
            self._services.outbox.add(connection, self.kind, message.tenant, again, REPEAT_SECONDS)


def _described(agent: str, outcome: Outcome) -> Json:
    return {"agent": agent, "reason": outcome.problem, "retrying": outcome.retry_in is not None}

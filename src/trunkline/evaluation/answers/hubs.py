"""A hub that runs cases. It works in memory, and takes from its config only what bears on an answer."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, insert

from trunkline.config.settings import checked
from trunkline.connectors.imported import ImportConnector
from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError
from trunkline.evaluation.answers.replay import Replay
from trunkline.evaluation.hubs import CardOnly
from trunkline.hub.accounts.settings import LimitSettings, Rates
from trunkline.hub.cases.format import Case
from trunkline.hub.config import Config, load_config
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.registry import Registration
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.hub import Hub
from trunkline.hub.services import Services, key_file_of
from trunkline.hub.turns.assistant import MCP_WAIT
from trunkline.identity.keyring import Keyring
from trunkline.identity.vault import KEY_VARIABLE, CannotUnseal, Vault
from trunkline.middleware.base import CallModel, Middleware
from trunkline.models.base import ModelReply, ModelRequest
from trunkline.store.database import IN_MEMORY, Database
from trunkline.store.examination import read_fleets

# Doors, notifications, budgets and whatever else is not listed here are never set up.
SECTIONS = (
    *("model", "prices", "network", "agents", "assistant", "routing", "delegation", "turns"),
    *("middleware", "extensions", "database", "public_url"),
)
YEAR_SECONDS = 365 * 24 * 3600

model_replies: ContextVar[list[ModelReply]] = ContextVar("model_replies")
"""The list that gets each reply to this task and its children."""


class _Metering(Middleware):
    observes_only = True

    async def call_model(self, request: ModelRequest, proceed: CallModel) -> ModelReply:
        reply = await proceed(request)
        model_replies.get([]).append(reply)
        return reply


class CaseHub(Hub):
    """Unless it is `live`, its turns see only stand-ins for the agents and the tools."""

    def __init__(
        self, path: Path | None, cases: Sequence[Case], live: bool, urls: Sequence[str], model: str | None
    ) -> None:
        given = load_config(path, only=SECTIONS)
        self.label = str(path or "trunkline.yaml")
        self.warnings: dict[str, None] = {}
        self.replay: Replay | None = None
        self._prepared: set[Roster] = set()
        self._live_calls = live
        self._entries = [*given.agents, *(checked(AgentEntry, url, "--agent") for url in urls)]
        self._needs_fleet = live or any(case.hub is None for case in cases)
        changes: dict[str, Any] = {
            "database": IN_MEMORY,
            "limits": LimitSettings(turns_per_minute=Rates(key=0, user=0, tenant=0)),
            "drain_seconds": 0,
            # A case waits for a slow agent's answer, which would otherwise come in a later turn.
            "delegation": given.delegation.model_copy(update={"foreground": YEAR_SECONDS}),
            "assistant": given.assistant.model_copy(update={} if self._needs_fleet else {"mcp": []}),
        }
        super().__init__(
            given.model_copy(update=changes), model=model, middleware=[_Metering], takes_over=False
        )
        if self._needs_fleet:
            self._open_services = partial(_with_stored_fleets, self._open_services, given)

    async def roster_for(self, case: Case) -> Roster:
        """Make this task's turns those of the case, and return the agents that they will see."""
        if self.replay is None:
            roster = await self._real_roster(case.asker)
        else:
            roster = self.replay.begin(case, None if case.hub else await self._real_roster(case.asker))
        if roster.automatic and not (self.has_language_model or roster in self._prepared):
            # Embedding the cards takes seconds, which are no part of a case's time.
            await self.services.matcher.prepare()
            await self.services.matcher.index(roster.automatic).rank(roster.automatic[0].name)
            self._prepared.add(roster)
        return roster

    async def _real_roster(self, user: Asker) -> Roster:
        """Wait for every card, since a case must not turn on which of them came first."""
        for agent in (await self.agents(user)).listed:
            await agent.member.tried.wait()
        roster = await self.agents(user)
        for agent in roster.listed:
            if agent.card is None:
                self.warnings[f"The agent {agent.name} is unavailable: {agent.member.problem}"] = None
        return roster

    async def _open(self, stack: AsyncExitStack) -> None:
        await super()._open(stack)
        await self.registry.configure(
            list(map(self._registration, self._entries if self._needs_fleet else ()))
        )
        for server in self.turns.assistant.mcp:
            await server.settled(MCP_WAIT)
            if server.problem:
                self.warnings[f"One of the assistant's MCP servers is unavailable: {server.problem}"] = None
        if not self._live_calls:
            self.replay = Replay(self.turns, self._entries, self.warnings)

    async def _apply(self, config: Config) -> None:
        """The agents are set once, by `_open`. An edit of the config must not start them under a replay."""

    def _registration(self, entry: AgentEntry) -> Registration:
        if entry.import_ and not self._live_calls:
            return entry, CardOnly(ImportConnector.load(entry.import_, self.config.folder).card)
        return entry, None


async def _with_stored_fleets(open_services: Any, given: Config, *arguments: Any) -> Services:
    """Copy the tenants' agents from the real database, and take its keys, which agents know the hub by."""
    services: Services = await open_services(*arguments)
    database = Database(given.database_url)
    sealed, rows = await asyncio.to_thread(read_fleets, database)
    if not sealed:
        return services

    def copy(connection: Connection) -> None:
        for table in filter(rows.get, rows):
            connection.execute(insert(table), rows[table])

    key_file = key_file_of(given, database)
    outside = Vault.load(key_file if key_file and key_file.exists() else None)
    try:
        keyring = Keyring(*(outside.unseal(sealed[name]) for name in ("data", "signing", "pseudonym")))
    except CannotUnseal:
        raise ConfigError(
            f"The hub's database cannot be read without {key_file} or {KEY_VARIABLE}."
        ) from None
    await services.database.write(copy)
    return replace(services, keyring=keyring)

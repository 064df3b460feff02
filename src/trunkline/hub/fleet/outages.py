"""Telling admins of an agent that is down, though nobody calls it: one with no card is never picked."""

from functools import partial

from sqlalchemy import Connection

from trunkline.core.periodic import repeat
from trunkline.hub.fleet.members import Member
from trunkline.hub.fleet.registry import Registry
from trunkline.hub.fleet.rosters import NamedAgent
from trunkline.hub.notifications.alerts import note_outage
from trunkline.hub.services import Services
from trunkline.store import users

CHECK_SECONDS = 120.0
CHECKS_TO_ALERT = 2
"""An agent that only restarts is back before the second."""
CHECKS_TO_RENEW = 15
"""An alert is renewed well within the hour after which the outage would count as a new one."""


class Outages:
    def __init__(self, services: Services, registry: Registry) -> None:
        self._services = services
        self._registry = registry
        self._failed_checks: dict[Member, int] = {}

    async def watch(self) -> None:
        await repeat(self._check, lambda: CHECK_SECONDS)

    async def _check(self) -> None:
        if not self._services.notifications.enabled:
            return
        down = self._registry.with_problems()
        counts = {agent.member: self._failed_checks.get(agent.member, 0) + 1 for agent, _ in down}
        for agent, tenants in down:
            if counts[agent.member] % CHECKS_TO_RENEW == CHECKS_TO_ALERT:
                await self._services.database.write(partial(self._alert, agent=agent, tenants=tenants))
        self._failed_checks = counts

    def _alert(self, connection: Connection, agent: NamedAgent, tenants: list[str]) -> None:
        for tenant in sorted(tenants or users.tenants(connection)):  # One order, so replicas cannot deadlock.
            note_outage(connection, self._services.notifications, tenant, agent.member.key, agent.name)

"""What an admin sets for the whole tenant."""

from collections.abc import Mapping
from typing import Any

import orjson
from sqlalchemy import Connection

from trunkline.config.settings import parsed
from trunkline.core.askers import ADMIN, Asker
from trunkline.core.blocking import compute
from trunkline.core.events import Json
from trunkline.core.versions import check_current
from trunkline.hub.accounts.people import DEFAULT_ROLE
from trunkline.hub.admin.access import AdminService, administered_by
from trunkline.hub.fleet.rosters import FleetSettings
from trunkline.store import agents as stored
from trunkline.store import audit, groups, users
from trunkline.store.schema import encode


class TenantAdmin(AdminService):
    async def get(self, user: Asker) -> Json:
        tenant = administered_by(user)
        return _view(tenant, (await self.registry.fleet(tenant)).settings)

    async def roles(self, user: Asker) -> Json:
        """List the names that mean something in the tenant, for a form to offer."""
        tenant = administered_by(user)
        config = self.services.config
        read = self.services.database.read
        held = await read(lambda db: users.roles_held(db, tenant))
        # A role that differs from `admin` only by case gives nothing, so it is not offered.
        roles = {ADMIN, DEFAULT_ROLE, *(role for role in held if role.casefold() != ADMIN)}
        names = {group.name for group in await read(lambda db: groups.list_groups(db, tenant))}
        for agent in self.registry.listed(tenant, await self.registry.fleet(tenant)):
            roles.update(agent.member.entry.roles)
        for provider in (*config.auth.oidc, *config.auth.issuers):
            if provider.claims.tenant or provider.tenant == tenant:
                roles.update(provider.roles.values())
                names.update(provider.groups.values())
        return {"roles": sorted(roles), "groups": sorted(names)}

    async def edit(self, user: Asker, changes: Mapping[str, Any], if_match: str | None = None) -> Json:
        """Change only the keys that are given."""
        tenant = administered_by(user)
        changes = {key: value for key, value in changes.items() if (key, value) != ("tenant", tenant)}
        # Checking schemas takes a while.
        settings = await compute(parsed, FleetSettings, changes)
        wanted = settings.model_dump(by_alias=True, include=set(changes))
        fleet = await self.registry.fleet(tenant)
        seen = fleet.stored_settings
        view = _view(tenant, fleet.settings)

        def save(db: Connection) -> None:
            current = stored.revise(db, tenant)
            check_current(if_match, view if current == seen else None)
            before = FleetSettings().model_dump() | orjson.loads(current)
            stored.save_settings(db, tenant, encode(before | wanted))
            for key, value in wanted.items():
                if value != before[key]:
                    details = {"from": _audited(key, before[key]), "to": _audited(key, value)}
                    audit.record(db, user, f"tenant.{key}", tenant, **details)

        await self.services.database.write(save)
        return await self.get(user)


def _view(tenant: str, settings: FleetSettings) -> Json:
    return {"tenant": tenant} | settings.model_dump(by_alias=True)


def _audited(key: str, value: Any) -> Any:
    """Leave out the schemas of extensions, which can be long."""
    return [extension["uri"] for extension in value] if key == "extensions" else value

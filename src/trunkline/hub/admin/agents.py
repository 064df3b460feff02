"""Adding, changing and removing a tenant's agents while the hub runs."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import Conflict, Failed, Forbidden, NotFound
from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.core.versions import check_current
from trunkline.hub.admin import edits, views
from trunkline.hub.admin.access import AdminService, administered_by, manages, tenant_of
from trunkline.hub.admin.descriptions import draft_description
from trunkline.hub.admin.inspector import Inspector
from trunkline.hub.admin.trials import TEST_MESSAGE, draft, send_test
from trunkline.hub.fleet.cards import ReadCard
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.members import Member, RemoteMember, without_query
from trunkline.hub.fleet.names import name_for, spelled, suffixed
from trunkline.hub.fleet.registry import may_ask
from trunkline.hub.fleet.rosters import NamedAgent
from trunkline.hub.turns.requests import check_message
from trunkline.net.http import origin_of
from trunkline.store import agents as stored
from trunkline.store import audit
from trunkline.store.schema import encode

MAX_AGENTS = 2000
_CONNECTION = {"url", "endpoint", "version", "auth", "secret", "kind", "model", "tools", "approval"}
_NOT_SECRET = ("name", "share", "roles", "owners", "auto_route", "enabled")


class AgentAdmin(AdminService):
    """Each method acts as `user`, and returns what the HTTP API does. `agent` is an id or a name."""

    async def all(self, user: Asker) -> list[Json]:
        listed = await self._listed(user)
        return await self._views(user, [item for item in listed if _may_see(user, item.member)])

    async def get(self, user: Asker, agent: str) -> Json:
        item = await self.find(user, agent)
        [view] = await self._views(user, [item])
        if view["managed"]:
            view["activity"] = await Inspector(self.services, self.registry).activity(user, item.member)
        return view

    async def preview(self, user: Asker, entry: Mapping[str, Any]) -> Json:
        """Return the agent as `add` would save it, with a `draft` of the description if it needs one."""
        item = await self._draft(user, entry, is_preview=True)
        view = await self._view(user, item)
        if not (view["has_card"] or item.member.entry.description or view["lacks"]):
            view["draft"] = await draft_description(self.services, user, view)
        return view

    async def add(self, user: Asker, entry: Mapping[str, Any]) -> Json:
        item = await self._draft(user, entry)
        member = item.member
        assert isinstance(member, RemoteMember)
        named = member.entry.model_copy(update={"name": item.name})
        await self._save(user, member, named, member.card, "agent.added")
        return await self._fresh_view(user, member.key)

    async def edit(
        self, user: Asker, agent: str, changes: Mapping[str, Any], if_match: str | None = None
    ) -> Json:
        member = await self._editable(user, agent)
        check_current(if_match, edits.without_secrets(member.entry))
        entry, kept = edits.edited(member.entry, changes)
        if user.role != ADMIN:
            edits.check_owners_edit(member, entry)
        edits.check_secrets_stay(kept, edits.origins(member.entry), edits.origins(entry))
        stored_values = edits.in_the_clear(member.entry)
        changed = [key for key, value in edits.in_the_clear(entry).items() if value != stored_values[key]]
        if "name" in changed:
            _check_name(str(entry.name), member.key, await self._listed(user))
        card = None
        if _CONNECTION.intersection(changed):
            # Only another URL or kind brings another card, so that no edit approves a waiting change unseen.
            known = None if {"url", "kind"} & {*changed} else member.card
            card = await self._checked_card(user, member, entry, known)
            before = edits.origins(member.entry, member.card.report.auth if member.card else ())
            edits.check_secrets_stay(kept, before, edits.origins(entry, card.report.auth))
        if changed:
            previous = _audited_values(member.entry, member.card, changed)
            details = {f"previous_{key}": value for key, value in previous.items()}
            details |= _audited_values(entry, card or member.card, changed)
            await self._save(user, member, entry, card, "agent.edited", changed=changed, **details)
        return await self._fresh_view(user, member.key)

    async def refresh(self, user: Asker, agent: str) -> Json:
        """Have every replica read the card again. What went wrong, if anything did, is in `problem`."""
        member = await self._editable(user, agent)
        await self._save(user, member, member.entry, None, "agent.refreshed")
        with suppress(Failed):
            await (await self._editable(user, member.key)).refresh()
        return await self._fresh_view(user, member.key)

    async def approve(self, user: Asker, agent: str, digest: str) -> Json:
        """Accept the waiting card that has this digest, and no other."""
        member = await self._editable(user, agent)
        # Another replica may have shown it, and the agent may have changed its mind since.
        # A list of tools that only a user is told cannot be fetched again.
        held = member.proposed if member.proposed and member.proposed.raw else None
        card = await self._checked_card(user, member, member.entry, held)
        if card.report.awaits_tools and member.card and card.destination == member.card.destination:
            card = member.card
        is_new = member.card is None or card.digest != member.card.digest
        if not (is_new and card.digest == digest):
            with suppress(Failed):
                await member.refresh()
            if is_new:
                raise Conflict("That is not the change that is waiting now. Look at the agent again.")
            raise Conflict("No change to this agent's card is waiting.")
        await self._save(user, member, member.entry, card, "agent.approved")
        return await self._fresh_view(user, member.key)

    async def remove(self, user: Asker, agent: str, if_match: str | None = None) -> None:
        """Remove the agent, with its card and the accounts that users linked to it."""
        member = await self._editable(user, agent)
        check_current(if_match, edits.without_secrets(member.entry))
        tenant = tenant_of(user)

        def remove(db: Connection) -> None:
            stored.remove_agent(db, tenant, member.key, member.sealed)
            audit.record(db, user, "agent.removed", str(member.entry.name), id=member.key)

        await self.services.database.write(remove)
        await self.registry.fleet(tenant)

    async def test(self, user: Asker, agent: str | Mapping[str, Any], message: str | None = None) -> Json:
        """Send a message to a saved agent, or to the one that an entry describes."""
        message = message or TEST_MESSAGE
        check_message(message, ())
        item = await (self.find(user, agent) if isinstance(agent, str) else self._draft(user, agent))
        member = item.member
        _check_manages(user, member)
        if member.by_operator and not member.entry.enabled:
            raise Forbidden("The operator has disabled this agent.")
        await self.services.database.write(lambda db: audit.record(db, user, "agent.tested", item.name))
        extensions = (await self.registry.roster(user)).extensions
        runs_here = member.connector.runs_here
        async with self.services.ledger.charging(user, message) if runs_here else nullcontext():
            result = await send_test(self.services, member, user, message, extensions)
        if isinstance(agent, str):
            cause = result["error"] and f"{result['error_kind']}: {result['error']}"
            await self.services.database.write(
                lambda db: stored.save_test(db, tenant_of(user), member.key, cause)
            )
        return result | {"detail": None} if member.by_operator and not self.is_operator(user) else result

    async def _listed(self, user: Asker) -> list[NamedAgent]:
        await self.registry.roster(user)  # This waits for cards that are on their way.
        tenant = tenant_of(user)
        fleet = await self.registry.fleet(tenant, 0)
        for member in fleet.members.values():
            if manages(user, member):
                await member.load_listings()
        return self.registry.listed(tenant, fleet)

    async def find(self, user: Asker, agent: str) -> NamedAgent:
        listed = await self._listed(user)
        # Ids come first, since a name could be made to look like one.
        found = [item for item in listed if item.member.key == agent]
        found = found or [item for item in listed if spelled(item.name) == spelled(agent)]
        if not (found and _may_see(user, found[0].member)):
            raise NotFound("There is no such agent.")
        return found[0]

    async def _editable(self, user: Asker, agent: str) -> RemoteMember:
        member = (await self.find(user, agent)).member
        _check_manages(user, member)
        if member.by_operator or not isinstance(member, RemoteMember):
            raise Forbidden("This agent is the operator's. It is changed in the config file.")
        return member

    async def _fresh_view(self, user: Asker, key: str) -> Json:
        [view] = await self._views(user, [await self.find(user, key)])
        return view

    async def _views(self, user: Asker, items: list[NamedAgent]) -> list[Json]:
        """Describe saved agents. Their managers also learn which of them are failing."""
        managed = [item.member for item in items if manages(user, item.member)]
        failures = await Inspector(self.services, self.registry).failures(user, managed)
        shown = [await self._view(user, item) for item in items]
        return [view | {"failing": failures.get(view["id"])} if view["managed"] else view for view in shown]

    async def _view(self, user: Asker, item: NamedAgent) -> Json:
        if not manages(user, item.member):
            return views.for_users(item)
        extensions = (await self.registry.roster(user, revision=0)).extensions
        return views.for_managers(item, extensions.uris, self.is_operator(user), tenant_of(user))

    async def _draft(self, user: Asker, given: Mapping[str, Any], is_preview: bool = False) -> NamedAgent:
        administered_by(user)
        entry = edits.read_entry(given)
        member = await draft(self.services, new_id(), entry, None, is_preview)
        assert member.agent
        card = member.agent.card
        listed = await self._listed(user)
        if entry.name:
            _check_name(entry.name, member.key, listed)
            return NamedAgent(entry.name, member, card)
        if not (member.card and member.card.report.lacks):
            _check_not_added(entry, listed)
        name = name_for(card.name, entry.url)
        is_taken = _is_taken(name, member.key, listed)
        return NamedAgent(suffixed(name, member.key) if is_taken else name, member, card)

    async def _checked_card(
        self, user: Asker, member: RemoteMember, entry: AgentEntry, card: ReadCard | None
    ) -> ReadCard:
        """Return the card to store with this entry, if the two fit and this user may decide so."""
        new = (await draft(self.services, member.key, entry, card.stored if card else None)).card
        assert new
        approved = member.card and origin_of(member.card.report.endpoint)
        if user.role != ADMIN and origin_of(new.report.endpoint) != approved:
            raise Forbidden("Only an admin can move an agent to another origin.")
        if user.role != ADMIN and (new.kind != member.connector.kind or new.tools_beyond(member.card)):
            raise Forbidden("Only an admin can change an agent's kind, or let it use more tools.")
        return new

    async def _save(
        self, user: Asker, old: RemoteMember, entry: AgentEntry, card: ReadCard | None, verb: str, **more: Any
    ) -> None:
        """Store the entry in place of `old`'s, or as a new agent if `old` is only a draft."""
        tenant = tenant_of(user)
        name = str(entry.name)
        sealed = self.services.keyring.vault.seal(encode(edits.in_the_clear(entry)))
        details = more | _audit_details(entry, card or old.card)

        def save(db: Connection) -> None:
            if old.sealed:
                stored.replace_agent(db, tenant, old.key, old.sealed, spelled(name), sealed)
            else:
                stored.add_agent(db, tenant, old.key, spelled(name), sealed, MAX_AGENTS)
            if card:
                stored.save_card(db, old.key, *card.stored)
            stored.check_size(db, tenant)
            audit.record(db, user, verb, name, id=old.key, **details)

        await self.services.database.write(save)


def _may_see(user: Asker, member: Member) -> bool:
    return may_ask(user, member.entry) or manages(user, member)


def _check_manages(user: Asker, member: Member) -> None:
    if not manages(user, member):
        raise Forbidden("Only an admin, or an owner of the agent, can do that.")


def _is_taken(name: str, key: str, listed: list[NamedAgent]) -> bool:
    spelling = spelled(name)
    return any(spelling in item.claims for item in listed if item.member.key != key)


def _check_name(name: str, key: str, listed: list[NamedAgent]) -> None:
    if _is_taken(name, key, listed):
        raise Conflict(f"Another agent goes by the name {name!r}. Choose a different one.")


def _check_not_added(entry: AgentEntry, listed: list[NamedAgent]) -> None:
    for item in listed:
        other = item.member.entry
        is_same = other.url.rstrip("/") == entry.url.rstrip("/") and other.model == entry.model
        if is_same and not item.member.by_operator:
            raise Conflict(f"That URL is already added, as {item.name!r}. To add it again, give it a name.")


def _audited_values(entry: AgentEntry, card: ReadCard | None, keys: list[str]) -> Json:
    shown = edits.without_secrets(entry) | _audit_details(entry, card)
    return {key: shown[key] for key in keys if key in shown}


def _audit_details(entry: AgentEntry, card: ReadCard | None) -> Json:
    places = {"url": without_query(entry.url), "endpoint": card and without_query(card.report.endpoint)}
    settings = {key: getattr(entry, key) for key in _NOT_SECRET}
    tools = {"tools": [tool.name for tool in card.tools]} if card and card.tools else {}
    tools |= {"approval": entry.approval} if entry.approval else {}
    return places | tools | {"kind": card and card.kind, "auth": entry.auth and entry.auth.type} | settings

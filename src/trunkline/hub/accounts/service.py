"""A hub's accounts: who holds a credential, and the parts that keep limits and records."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError, Conflict, NotFound, Unauthenticated, Unavailable
from trunkline.core.events import Json
from trunkline.core.periodic import Duty, repeat
from trunkline.core.translation import _
from trunkline.hub.accounts.budgets import Budgets
from trunkline.hub.accounts.directory import LINK_SECONDS, Directory, setup_url
from trunkline.hub.accounts.password_mail import PasswordLinks, ResetRequests
from trunkline.hub.accounts.people import DEFAULT_TENANT, as_asker
from trunkline.hub.accounts.providers import Providers
from trunkline.hub.accounts.remote_erasure import RemoteErasure
from trunkline.hub.accounts.sessions import Sessions
from trunkline.hub.erasure import erase_threads, erase_user, finish_erasing, in_batches
from trunkline.hub.turns.service import Turns
from trunkline.store import audit, credentials, groups, limits, notifications, outbox, records, users
from trunkline.store.threads import AnyRow

SHARE_SECONDS = 1.0
ERASE_SECONDS = 10
SWEEP_SECONDS = 3600


class Accounts:
    """`allow_guests` works at any time, and the rest once the hub has started."""

    directory: Directory
    sessions: Sessions
    providers: Providers
    budgets: Budgets

    def __init__(self) -> None:
        self.guests: dict[str, tuple[Asker, str]] = {}
        self.default_guest = ""
        self._links: PasswordLinks | None = None
        self._resets: ResetRequests | None = None

    def allow_guests(self, users: Sequence[tuple[Asker, str]], default: Asker) -> None:
        """Let requests from this machine act as any of these users, each with a label, with no sign-in."""
        if all(user.id != default.id for user, _ in users):
            raise ConfigError("The default sample user has to be one of the sample users.")
        self.guests = {
            user.id: (replace(user, tenant=user.tenant or DEFAULT_TENANT), label) for user, label in users
        }
        self.default_guest = default.id

    def open(self, turns: Turns) -> None:
        self._turns = turns
        self._services = services = turns.services
        self.directory = Directory(services.database)
        self.sessions = Sessions(services, self.directory)
        self.providers = Providers(services, self.directory, self.sessions)
        self.budgets = services.ledger.budgets
        self._erasure = RemoteErasure(services, turns.registry)
        services.outbox.register(self._erasure)
        if services.mailer and services.config.auth.passwords:
            self._links = PasswordLinks(services, services.mailer)
            self._resets = ResetRequests(services, self._links)
            services.outbox.register(self._links)
            services.outbox.register(self._resets)
        services.spawn(_once_started(services.outbox.run, SHARE_SECONDS))
        services.spawn(_once_started(self.share, SHARE_SECONDS))
        services.spawn(_once_started(self.sweep, SWEEP_SECONDS))
        services.spawn(_once_started(partial(finish_erasing, services), ERASE_SECONDS))

    async def by_bearer(self, token: str) -> Asker | None:
        """Return None for what looks like neither a key nor a JWT. A bad one raises `Unauthenticated`."""
        if token.startswith(credentials.KEY_PREFIX):
            if user := self.directory.remembered(("key", token)) or await self._holder("key", token):
                return user
            raise Unauthenticated("This API key is unknown, expired or revoked, or its user is disabled.")
        return self.directory.remembered(("token", token)) or await self.providers.verify(token)

    async def by_session(self, secret: str) -> Asker | None:
        return self.directory.remembered(("session", secret)) or await self._holder("session", secret)

    async def needs_setup(self) -> bool:
        auth = self._services.config.auth
        by_password = auth.mode == "accounts" and auth.passwords and not self.guests
        return by_password and not await self._services.database.read(users.has_admin)

    async def has_password(self, user: Asker) -> bool:
        row = await self._services.database.read(lambda db: users.find_user(db, id=user.id))
        return bool(row and row.password_hash)

    async def has_provider(self, user: Asker) -> bool:
        row = await self._services.database.read(lambda db: users.find_user(db, id=user.id))
        return bool(row and row.subject)

    async def setup_link(self) -> str | None:
        """Return a one-time link that creates the first admin, if the hub still needs one."""
        if not await self.needs_setup():
            return None
        write = self._services.database.write
        _, token = await write(lambda db: credentials.add_pass(db, "link", None, LINK_SECONDS))
        return setup_url(self._services.public_url, token)

    @property
    def mails_links(self) -> bool:
        """Whether invitations and password resets go by e-mail."""
        return self._links is not None

    async def invite(self, admin: Asker, user_id: str) -> str:
        """Return a link by which the user chooses a password. With e-mail set up, it is also sent to them."""
        self.sessions.check_passwords_allowed()
        token = await self.directory.invite(admin, user_id, self._links.queue if self._links else None)
        self._services.outbox.wake()
        return setup_url(self._services.public_url, token)

    async def request_reset(self, email: str, address: str) -> None:
        if self._resets is None:
            raise Conflict(_("This hub sends no password links by e-mail. Ask an admin for one."))
        await self._resets.add(email, address)

    async def link_account(self, user: Asker, state: str, code: str, issuer: str | None = None) -> None:
        """Take the callback from an agent's provider, and record the link in the audit log."""
        agent = await self._services.links.finish(state, code, user, issuer)
        await self._services.database.write(lambda db: audit.record(db, user, "account.linked", agent))

    async def linked_agents(self, user: Asker) -> dict[str, str]:
        """Return the name and key of each agent that the user has linked, whether or not they may ask it."""
        registry = self._turns.registry
        tenant = user.tenant or ""
        names = {each.member.key: each.name for each in registry.listed(tenant, await registry.fleet(tenant))}
        return {names[key]: key for key in await self._services.links.agents_of(user) if key in names}

    async def unlink_account(self, user: Asker, agent_name: str) -> None:
        if not (key := (await self.linked_agents(user)).get(agent_name)):
            raise NotFound(_("You have no linked account at that agent."))
        await self._services.links.forget(agent_key=key, user=user)
        await self._services.database.write(lambda db: audit.record(db, user, "account.unlinked", key))

    async def remove_user(
        self,
        admin: Asker,
        user_id: str,
        check: Callable[[Connection, AnyRow], None] | None = None,
        if_match: str | None = None,
    ) -> list[Json]:
        """Remove a user and their data, unless `check` raises. Returns the agents that were not told."""
        members = await self._erasure.members(admin.tenant)
        queued: dict[str, str] = {}

        def first(connection: Connection, row: AnyRow) -> None:
            nonlocal queued
            if check:
                check(connection, row)
            queued = self._erasure.queue(connection, admin, as_asker(row), members)

        user = await self.directory.remove(admin, user_id, first, if_match)
        for turn in list(self._turns.running.values()):
            if turn.request.user.account_id == user.id:
                turn.stop()
        untold, _erased = await asyncio.gather(self._erasure.tell(queued), erase_user(self._services, user))
        return untold

    async def share(self) -> None:
        """Exchange counts with the other replicas."""
        services = self._services
        with suppress(Unavailable):
            await asyncio.gather(services.ledger.flush(), self.budgets.share(), services.rates.share())

    async def sweep(self) -> None:
        """Delete what has expired, is past its retention, or rests on a mapping that is gone."""
        database = self._services.database
        auth = self._services.config.auth
        mapped = {name for provider in (*auth.oidc, *auth.issuers) for name in provider.groups.values()}
        await database.write(partial(groups.drop_unmapped, mapped=mapped))
        retention = self._services.config.retention
        if retention.thread_days:
            before = time.time() - retention.thread_days * records.DAY
            while old := await database.read(partial(records.old_threads, before=before)):
                await database.write(partial(records.hide_old_threads, thread_ids=old, before=before))
                await erase_threads(database, old)
        if retention.record_days:
            before = time.time() - retention.record_days * records.DAY
            await in_batches(database, partial(records.drop_old_records, before=before))
        await database.write(credentials.drop_expired)
        await database.write(limits.drop_full_buckets)
        await database.write(limits.drop_past_spending)
        await database.write(outbox.drop_old_failures)
        await database.write(notifications.drop_old_alerts)

    async def _holder(self, kind: Literal["key", "session"], secret: str) -> Asker | None:
        def look_up(connection: Connection) -> Asker | None:
            if not (found := credentials.holder(connection, kind, secret)):
                return None
            token = found.sealed and self._services.keyring.vault.unseal(found.sealed)
            return as_asker(found, token, found.pass_id if kind == "key" else None)

        return await self.directory.recognise((kind, secret), look_up)


async def _once_started(duty: Duty, seconds: float) -> None:
    await asyncio.sleep(SHARE_SECONDS)  # not while the hub is starting
    await repeat(duty, lambda: seconds)

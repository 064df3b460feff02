"""Signing in to a session, by password or by a one-time link."""

import hmac
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import BadInput, Conflict, Forbidden, NotFound, Unauthenticated
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.hub.accounts.directory import Directory, add_user, operator
from trunkline.hub.accounts.passwords import Passwords, check_new
from trunkline.hub.accounts.people import DEFAULT_TENANT, NewUser, as_asker, login_for
from trunkline.hub.services import Services
from trunkline.identity.vault import CannotUnseal
from trunkline.store import audit, credentials, users
from trunkline.store.threads import AnyRow

log = logging.getLogger(__name__)

_NO_SUCH_LINK = _("This link has expired or was already used. Ask an admin for a new one.")


@dataclass(frozen=True, slots=True)
class Visitor:
    """Where a sign-in comes from."""

    address: str
    device: str = ""
    """What an earlier sign-in left in this browser."""


@dataclass(frozen=True, slots=True)
class Session:
    secret: str
    device: str


class Sessions:
    def __init__(self, services: Services, directory: Directory) -> None:
        self._services = services
        self._directory = directory
        self._database = services.database
        self._vault = services.keyring.vault
        self._passwords = Passwords(services.database, services.keyring)
        self.seconds = services.config.auth.session_hours * 3600

    async def with_password(self, email: str, password: str, tenant: str | None, visitor: Visitor) -> Session:
        matching = await self._matching_accounts(login_for(email), password, tenant, visitor)
        if not matching:
            raise Unauthenticated(_("The e-mail or the password is wrong."))
        matching = [user for user in matching if not user.disabled]
        if not matching:
            raise Unauthenticated(_("Your account is disabled. Ask an admin."))
        if len(matching) > 1:
            names = ", ".join(user.tenant for user in matching)
            raise Conflict(
                _("You have an account in several organisations: {names}. Say which.", names=names)
            )

        def write(connection: Connection) -> Session:
            # The update locks the row, so a session cannot slip past a reset that is under way.
            user = users.change_user(connection, matching[0], id=matching[0].id)
            if user.disabled or user.password_hash != matching[0].password_hash:
                raise Unauthenticated(_("Your account has just changed. Sign in again."))
            return self.open(connection, as_asker(user), "password", visitor)

        return await self._database.write(write)

    async def change_password(self, user: Asker, current: str, password: str, visitor: Visitor) -> Session:
        """Change the password, end all of the user's sessions, and open a new one."""
        check_new(password)
        row = await self._database.read(lambda db: users.find_user(db, tenant=user.tenant, id=user.id))
        if not (row and row.password_hash):
            raise Conflict(_("You have no password here."))
        if not await self._matching_accounts(row.login, current, user.tenant, visitor):
            raise Forbidden(_("The current password is wrong."))
        hashed = await self._passwords.hash(row.login, password)
        return await self._directory.write(lambda db: self._set_password(db, row, hashed, visitor))

    def open(self, connection: Connection, user: Asker, method: str, visitor: Visitor) -> Session:
        sealed = user.token and self._vault.seal(user.token)
        _, secret = credentials.add_pass(connection, "session", user.id, self.seconds, sealed=sealed)
        name = user.email or user.id
        audit.record(connection, user, "session.opened", name, method=method, address=visitor.address)
        return Session(secret, self._vault.seal(f"device {name}\n{user.tenant}"))

    async def close(self, secret: str) -> None:
        def write(connection: Connection) -> None:
            if user := credentials.holder(connection, "session", secret):
                credentials.drop_pass(connection, "session", secret)
                audit.record(connection, as_asker(user), "session.closed", user.email or user.id)

        if await self._database.read(lambda db: credentials.holder(db, "session", secret)):
            await self._directory.write(write)

    def invited(self, connection: Connection, token: str) -> Asker:
        """Return the user whom a one-time link invites."""
        if user := _invited(connection, token):
            return as_asker(user)
        raise NotFound(_NO_SUCH_LINK)

    async def describe_link(self, token: str) -> Json:
        user = await self._database.read(lambda db: _invited(db, token))
        return {"first": user is None, "email": user and user.email, "tenant": user and user.tenant}

    async def with_link(
        self, token: str, password: str, email: str | None, tenant: str | None, visitor: Visitor
    ) -> Session:
        """Use up a link to set a password. `email` and `tenant` count only for the first admin."""
        self.check_passwords_allowed()
        invited = await self._database.read(lambda db: _invited(db, token))
        login = invited.login if invited else email
        if not login:
            raise BadInput(_("Give the first admin's e-mail."))
        check_new(password)
        hashed = await self._passwords.hash(login, password)

        def write(connection: Connection) -> Session:
            user = _invited(connection, token)
            used_up = credentials.drop_passes(connection, user.id if user else None, "link")
            if credentials.hashed(token) not in used_up:
                raise NotFound(_NO_SUCH_LINK)
            actor = operator(tenant or DEFAULT_TENANT)
            user = user or add_user(connection, actor, NewUser(email=login, role=ADMIN))
            if user is None:
                raise Conflict(_("There is already a user {login}. Give another e-mail.", login=login))
            return self._set_password(connection, user, hashed, visitor)

        return await self._directory.write(write)

    def _set_password(self, connection: Connection, row: AnyRow, hashed: str, visitor: Visitor) -> Session:
        user = as_asker(users.change_user(connection, row, password_hash=hashed, password_login=row.login))
        credentials.drop_passes(connection, user.id, "session", "link")
        audit.record(connection, user, "password.set", row.login)
        return self.open(connection, user, "password", visitor)

    async def _matching_accounts(
        self, login: str, password: str, tenant: str | None, visitor: Visitor
    ) -> list[AnyRow]:
        """Find the accounts with this password. The work is the same whether or not there are any."""
        self.check_passwords_allowed()
        known_in = self._tenant_of_device(visitor, login)
        cost = await self._passwords.take_guess(login, visitor.address, known_in)
        found = await self._database.read(lambda db: users.with_login(db, login))
        named = [user for user in found if tenant in (None, user.tenant)]
        with_password = [user for user in named if user.password_hash]
        # These differ from the login only where a directory has changed someone's address.
        set_for = {user.password_login for user in with_password} or {login}
        hashes = {each: await self._passwords.hash(each, password) for each in set_for}
        matching = [
            it for it in with_password if hmac.compare_digest(it.password_hash, hashes[it.password_login])
        ]
        # A password that fits in one tenant was still a wrong guess in the others.
        if matching and len(matching) == len(with_password):
            await self._passwords.give_back(cost)
        elif not matching and named:
            self._services.spawn(self._record_refusal(found, tenant or known_in, visitor))
        return matching

    async def _record_refusal(self, accounts: Sequence[AnyRow], tenant: str | None, visitor: Visitor) -> None:
        """Only the tenant that was meant is told: any admin can add any e-mail, and choose its password."""
        in_use = [user for user in accounts if user.password_hash or user.subject]
        meant = [user for user in in_use if tenant in (None, user.tenant)]
        address = visitor.address
        if len(meant) > 1:
            log.warning("A wrong password came from %r for %r, in no one tenant", address, meant[0].login)
        elif meant and not meant[0].disabled:
            user = as_asker(meant[0])
            await self._database.write(
                lambda db: audit.record(db, user, "session.refused", meant[0].login, address=address)
            )

    def _tenant_of_device(self, visitor: Visitor, login: str) -> str | None:
        """Return the tenant in which this browser has signed in with this e-mail before."""
        with suppress(CannotUnseal):
            mark, _, tenant = self._vault.unseal(visitor.device).partition("\n")
            if mark == f"device {login}":
                return tenant
        return None

    def check_passwords_allowed(self) -> None:
        if not self._services.config.auth.passwords:
            raise Forbidden(_("This hub has no passwords. Sign in through your identity provider."))


def _invited(connection: Connection, token: str) -> AnyRow | None:
    """Return the user whom this link invites, or None if it is for the first admin."""
    if link := credentials.find_pass(connection, "link", token):
        if link.user_id is None and not users.has_admin(connection):
            return None
        if link.user_id and (user := users.find_user(connection, id=link.user_id)) and not user.disabled:
            return user
    raise NotFound(_NO_SUCH_LINK)

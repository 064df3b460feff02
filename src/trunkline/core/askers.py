"""Who is asking."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from trunkline.core.locales import checked_locale, checked_timezone, machine_timezone

ADMIN = "admin"

Attribute = str | list[str]

DELEGATED = "/"
"""Joins two ids into that of another hub's user: the owner of the key it calls with, and a pseudonym."""

replayed_time: ContextVar[datetime | None] = ContextVar("replayed_time", default=None)
"""When the turn that this task replays was first asked. With no time zone, it is in the user's."""


@dataclass(frozen=True, slots=True)
class Asker:
    """A verified user. Where identity is not shared, an agent gets a pseudonym, time zone and locale."""

    id: str
    tenant: str | None = None
    email: str | None = None
    role: str | None = None
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    """Each is one value or a list of them. `values_of` reads both alike."""
    token: str | None = field(default=None, repr=False, compare=False)
    """The user's own bearer token, where they signed in with one and it may be forwarded."""
    key_id: str | None = field(default=None, compare=False)
    """The API key behind this request, for limits and usage."""
    timezone: str | None = field(default=None, compare=False)
    """An IANA name. It is the client's own word, as the locale is."""
    locale: str | None = field(default=None, compare=False)
    """A BCP 47 language tag."""
    groups: Sequence[str] = ()
    """Wherever a role is asked for, a group of that name counts too, except `admin`."""
    exchange_only_token: str | None = field(default=None, repr=False, compare=False)
    """In place of `token`, one that may be exchanged at its issuer but that no agent may be given."""

    def __post_init__(self) -> None:
        if isinstance(self.groups, str):
            raise TypeError("groups must be a list of names, not one string.")
        object.__setattr__(self, "groups", tuple(self.groups))

    @property
    def zone(self) -> ZoneInfo:
        """The user's time zone, or else this machine's."""
        return ZoneInfo(self.timezone or machine_timezone())

    def now(self) -> datetime:
        if then := replayed_time.get():
            return then.astimezone(self.zone) if then.tzinfo else then.replace(tzinfo=self.zone)
        return datetime.now(self.zone)

    def localized(self, timezone: object = None, locale: object = None) -> "Asker":
        """Return the user with whichever of these is given. Raises `BadInput` for one that is not valid."""
        if timezone is None and locale is None:
            return self
        return replace(
            self,
            timezone=self.timezone if timezone is None else checked_timezone(timezone),
            locale=self.locale if locale is None else checked_locale(locale),
        )

    def localized_by(self, metadata: object) -> "Asker":
        """Take the `timezone` and `locale` of a protocol's free-form metadata, if it has them."""
        if not isinstance(metadata, Mapping):
            return self
        return self.localized(metadata.get("timezone"), metadata.get("locale"))

    def without_forwarding(self) -> "Asker":
        """Return the user as an MCP client's, whose token the specification forbids passing on."""
        return replace(self, token=None, exchange_only_token=self.token) if self.token else self

    @property
    def account_id(self) -> str:
        """The account that answers for this user: their own, or the one whose key another hub calls with."""
        return self.id.partition(DELEGATED)[0]

    @property
    def roles(self) -> list[str]:
        """The user's role, and then the groups that count as one."""
        groups = [group for group in self.groups if group not in (ADMIN, self.role)]
        return [self.role, *groups] if self.role else groups

    def has_role(self, *roles: str) -> bool:
        """Whether the user has one of these roles, or is in a group of that name. An admin has them all."""
        if self.role == ADMIN or self.role in roles:
            return True
        return any(role != ADMIN and role in self.groups for role in roles)

    def values_of(self, attribute: str) -> list[str]:
        """The values of one of the user's attributes. There are none if the user lacks it."""
        given = self.attributes.get(attribute) or []
        return [given] if isinstance(given, str) else [value for value in given if value]


LOCAL_USER = Asker("local", tenant="default", email="local@localhost", role=ADMIN)
"""The only user of a hub without accounts."""


def in_tenant(user: Asker) -> Asker:
    """A program may name a user and no tenant, which then is the local user's."""
    return user if user.tenant else replace(user, tenant=LOCAL_USER.tenant)

"""Who is asking."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ADMIN = "admin"

Attribute = str | list[str]

DELEGATED = "/"
"""Joins two ids into that of another hub's user: the owner of the key it calls with, and a pseudonym."""


@dataclass(frozen=True, slots=True)
class Asker:
    """A verified user. For an agent that identity is not shared with, only `id` is set, to a pseudonym."""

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

    @property
    def account_id(self) -> str:
        """The account that answers for this user: their own, or the one whose key another hub calls with."""
        return self.id.partition(DELEGATED)[0]

    def has_role(self, *roles: str) -> bool:
        """Whether the user has one of these roles. An admin has them all."""
        return self.role == ADMIN or self.role in roles

    def values_of(self, attribute: str) -> list[str]:
        """The values of one of the user's attributes. There are none if the user lacks it."""
        given = self.attributes.get(attribute) or []
        return [given] if isinstance(given, str) else [value for value in given if value]


LOCAL_USER = Asker("local", tenant="default", email="local@localhost", role=ADMIN)
"""The only user of a hub without accounts."""

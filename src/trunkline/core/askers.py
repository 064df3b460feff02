"""Who is asking."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Asker:
    """A verified user. For an agent that identity is not shared with, only `id` is set, to a pseudonym."""

    id: str
    tenant: str | None = None
    email: str | None = None
    role: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    token: str | None = field(default=None, repr=False, compare=False)
    """The user's own bearer token, where they signed in with one and it may be forwarded."""
    key_id: str | None = field(default=None, compare=False)
    """The API key behind this request, for limits and usage."""

    def has_role(self, *roles: str) -> bool:
        """Whether the user has one of these roles. An admin has them all."""
        return self.role == ADMIN or self.role in roles


LOCAL_USER = Asker("local", tenant="default", email="local@localhost", role=ADMIN)
"""The only user of a hub without accounts."""

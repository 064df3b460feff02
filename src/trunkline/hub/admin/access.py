"""What every admin service starts from, and who may see what."""

from dataclasses import dataclass
from typing import Literal

from trunkline.core.askers import ADMIN, LOCAL_USER, Asker
from trunkline.core.errors import Forbidden
from trunkline.hub.fleet.members import Member
from trunkline.hub.fleet.registry import Registry
from trunkline.hub.fleet.rosters import FleetSettings
from trunkline.hub.services import Services

ContentAccess = Literal["own", "shared", "audited", "hidden"]


@dataclass(frozen=True, slots=True)
class AdminService:
    """The base of the admin services. Build one as in `AgentAdmin(hub.services, hub.registry)`."""

    services: Services
    registry: Registry

    def is_operator(self, user: Asker) -> bool:
        """The operator has no account, except as the one user of a hub without accounts."""
        return user == LOCAL_USER and self.services.config.auth.mode == "none"


def tenant_of(user: Asker) -> str:
    if not user.tenant:
        raise Forbidden("Only a user who belongs to a tenant can do that.")
    return user.tenant


def administered_by(user: Asker) -> str:
    """Return the tenant that this user is an admin of."""
    if user.role != ADMIN:
        raise Forbidden("Only an admin can do that.")
    return tenant_of(user)


def content_access(is_own: bool, is_shared: bool, settings: FleetSettings) -> ContentAccess:
    """Say on what ground an admin may read a turn. Each look at another user's is audited."""
    if is_own:
        return "own"
    if is_shared:
        return "shared"
    return "audited" if settings.inspect_content else "hidden"


def manages(user: Asker, member: Member) -> bool:
    if user.role == ADMIN:
        return True
    if member.by_operator or not user.email:
        return False
    return any(owner.strip().lower() == user.email.lower() for owner in member.entry.owners)

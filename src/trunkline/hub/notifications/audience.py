"""Who is told of an event, and whether it is still true when its turn comes."""

import time
from dataclasses import replace

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, DELEGATED, Asker
from trunkline.hub.accounts.people import as_asker
from trunkline.hub.notifications.events import HubEvent
from trunkline.store import notifications, users

MAX_RECIPIENTS = 100


def recipients(connection: Connection, event: HubEvent) -> list[Asker]:
    tenant = event.tenant
    if event.is_for_admins:
        return list(map(as_asker, notifications.holders(connection, tenant, ADMIN, "", MAX_RECIPIENTS)))
    if event.type == "approval.requested":
        return _deciders(connection, event)
    if event.decider_id == event.user_id:  # They have just seen it happen.
        return []
    asker = users.find_user(connection, tenant=tenant, id=event.user_id)
    return [as_asker(asker)] if asker and not asker.disabled else []


def _deciders(connection: Connection, event: HubEvent) -> list[Asker]:
    """An admin may decide anything, but is told only if nobody else can."""
    if not (role := event.data["role"]):  # The reply itself asks the asker.
        return []
    asker = (event.user_id or "").partition(DELEGATED)[0]
    found = notifications.holders(connection, event.tenant, role, asker, MAX_RECIPIENTS)
    found = found or notifications.holders(connection, event.tenant, ADMIN, asker, MAX_RECIPIENTS)
    return list(map(as_asker, found))


def recipient(connection: Connection, event: HubEvent, user_id: str) -> Asker | None:
    """Return the user with their language, unless they have since lost their account or their role."""
    row = users.find_user(connection, tenant=event.tenant, id=user_id)
    if row is None or row.disabled:
        return None
    user = as_asker(row)
    if event.is_for_admins and user.role != ADMIN:
        return None
    if event.type == "approval.requested" and not user.has_role(event.data["role"]):
        return None
    own_locale = event.locale if user_id == event.user_id else None
    return replace(user, locale=own_locale or locale_of(connection, user))


def locale_of(connection: Connection, user: Asker) -> str | None:
    """Go by the user's latest turn."""
    job = notifications.latest_job(connection, user)
    return orjson.loads(job)["user"].get("locale") if job else None


def still_holds(connection: Connection, event: HubEvent) -> bool:
    if event.user_id and notifications.is_removed(connection, event.user_id):
        return False
    if event.type not in ("approval.requested", "approval.expired"):
        return True
    expires = notifications.pending_until(connection, event.data["approval_id"])
    if expires is None:
        return False
    return event.type == "approval.expired" or expires > time.time()

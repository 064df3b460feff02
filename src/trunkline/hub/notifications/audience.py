"""Who is told of an event, and whether it is still true when its turn comes."""

import logging
import time
from dataclasses import replace

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, DELEGATED, Asker
from trunkline.hub.accounts.people import as_asker
from trunkline.hub.notifications.events import HubEvent
from trunkline.store import notifications, users

log = logging.getLogger(__name__)

MAX_RECIPIENTS = 100


def recipients(connection: Connection, event: HubEvent) -> list[Asker]:
    if event.is_for_admins:
        return _holders(connection, event, ADMIN)
    if event.type == "approval.requested":
        return _deciders(connection, event)
    if event.decider_id == event.user_id:  # They have just seen it happen.
        return []
    asker = users.find_user(connection, tenant=event.tenant, id=event.user_id)
    return [as_asker(asker)] if asker and not asker.disabled else []


def _deciders(connection: Connection, event: HubEvent) -> list[Asker]:
    """An admin may decide anything, but is told only if nobody else can."""
    if not (role := event.data["role"]):  # The reply itself asks the asker.
        return []
    asker = (event.user_id or "").partition(DELEGATED)[0]
    return _holders(connection, event, role, asker) or _holders(connection, event, ADMIN, asker)


def _holders(connection: Connection, event: HubEvent, role: str, except_id: str = "") -> list[Asker]:
    found = notifications.holders(connection, event.tenant, role, except_id, MAX_RECIPIENTS + 1)
    if len(found) > MAX_RECIPIENTS:
        text = "Of those in %r with the role or group %r, only the %d who signed in last are told of %s."
        log.warning(text, event.tenant, role, MAX_RECIPIENTS, event.type)
    return list(map(as_asker, found[:MAX_RECIPIENTS]))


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

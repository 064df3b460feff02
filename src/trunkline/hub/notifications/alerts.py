"""Telling admins of a failing agent and of a budget near its end, once and from one replica."""

import time

from sqlalchemy import Connection

from trunkline.hub.notifications.events import HubEvent
from trunkline.hub.notifications.service import Notifications
from trunkline.store.inspection import FAILED_OUTCOMES, recent_calls
from trunkline.store.notifications import alert_seen, raise_alert, renew_alert

FAILURES_IN_A_ROW = 3
QUIET_SECONDS = 3600.0
"""An episode is over once the agent has answered, and has not been failing for this long."""
RECHECK_SECONDS = 60.0
CALLS_READ = 200


def check_agent(
    connection: Connection, notifications: Notifications, tenant: str, agent_key: str, name: str
) -> None:
    """Follow up a failed call. Only the tenant's own calls count, even to an agent that tenants share."""
    alert = f"agent {agent_key}"
    seen = alert_seen(connection, tenant, alert)
    if seen and time.time() - seen < RECHECK_SECONDS:
        return
    calls, _ = recent_calls(connection, tenant, agent_key, seen or 0, CALLS_READ)
    failed = [call.outcome in FAILED_OUTCOMES for call in calls if call.outcome != "stopped"]
    if sum(failed[:FAILURES_IN_A_ROW]) < FAILURES_IN_A_ROW:
        return
    if seen is None:
        is_new = raise_alert(connection, tenant, alert)
    else:
        had_recovered = not all(failed) and time.time() - seen >= QUIET_SECONDS
        is_new = renew_alert(connection, tenant, alert, seen) and had_recovered
    if is_new:
        data = {"agent": name, "calls": FAILURES_IN_A_ROW}
        notifications.add(connection, HubEvent("agent.failing", tenant, data))


def note_outage(
    connection: Connection, notifications: Notifications, tenant: str, agent_key: str, name: str
) -> None:
    """Follow up a card that cannot be fetched. It is the same episode as the agent's failing calls."""
    alert = f"agent {agent_key}"
    if (seen := alert_seen(connection, tenant, alert)) is None:
        is_new = raise_alert(connection, tenant, alert)
    else:
        is_new = renew_alert(connection, tenant, alert, seen) and time.time() - seen >= QUIET_SECONDS
    if is_new:
        notifications.add(connection, HubEvent("agent.failing", tenant, {"agent": name, "calls": 0}))


def warn_of_budget(
    connection: Connection,
    notifications: Notifications,
    tenant: str,
    user_id: str | None,
    month: str,
    used: int,
    limit: int,
) -> None:
    """Follow up a budget of which most or all is used. It is the tenant's if there is no `user_id`."""
    type = "budget.spent" if used >= limit else "budget.warning"
    if raise_alert(connection, tenant, f"{type} {month} {user_id or ''}"):
        data = {"month": month, "used": used, "limit": limit}
        notifications.add(connection, HubEvent(type, tenant, data, user_id))

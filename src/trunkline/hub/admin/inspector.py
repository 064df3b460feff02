"""The turn inspector, and an agent's recent record. Timings are for any admin, and content is not."""

import math
import re
import time
from collections import Counter
from collections.abc import Sequence

import orjson

from trunkline.core.askers import Asker
from trunkline.core.events import Json
from trunkline.hub.admin.access import AdminService, administered_by, content_access, tenant_of
from trunkline.hub.fleet.members import Member
from trunkline.hub.turns.journal import CallRecord
from trunkline.loop.history import load_messages
from trunkline.models.base import Message
from trunkline.store import audit, feedback, inspection
from trunkline.store.calls import calls_of_turn
from trunkline.store.inspection import FAILED_OUTCOMES, TurnFilter
from trunkline.store.records import read_cursor
from trunkline.store.threads import AnyRow

__all__ = ["Inspector", "TurnFilter", "turn_summary"]

PREVIEW_CHARACTERS = 200
ACTIVITY_SECONDS = 24 * 3600
ACTIVITY_CALLS = 1000
ACTIVITY_ERRORS = 20

_DETAIL = re.compile(r" \((?!HTTP \d{3}\))")


class Inspector(AdminService):
    async def turns(self, user: Asker, sought: TurnFilter, cursor: str = "", limit: int = 50) -> Json:
        """List the tenant's turns, running ones first. A page may be short while `next` is set."""
        tenant = administered_by(user)
        listed = self.registry.listed(tenant, await self.registry.fleet(tenant, 0)) if sought.agent else []
        # An agent's key outlasts a renaming. A removed agent is found by the name that it had.
        key = next((item.member.key for item in listed if sought.agent in (item.name, item.member.key)), None)
        rows, last = await self.services.database.read(
            lambda db: inspection.find_turns(db, tenant, sought, key, read_cursor(cursor), limit)
        )
        found = []
        for row in rows:
            turn, own = turn_summary(row, user)
            if _fits(turn, sought):
                found.append(turn | {"message": row.message[:PREVIEW_CHARACTERS] if own else None})
        return {"turns": found, "next": last and f"{last[0]!r}_{last[1]}"}

    async def turn(self, user: Asker, turn_id: str) -> Json:
        tenant = administered_by(user)
        database = self.services.database
        row = await database.read(lambda db: inspection.tenants_turn(db, tenant, turn_id))
        calls = await database.read(lambda db: calls_of_turn(db, row.thread_id, turn_id))
        fleet = await self.registry.fleet(tenant)
        turn, own = turn_summary(row, user)
        content = content_access(own, row.shared, fleet.settings)
        if content in ("shared", "audited"):
            await database.write(lambda db: audit.record(db, user, "turn.read", turn_id, user=turn["user"]))
        readable = content != "hidden"
        is_operator = self.is_operator(user)
        steps = [_model_step(use, readable, is_operator) for use in orjson.loads(row.details or "[]")]
        steps += [
            _agent_step(call, readable, is_operator or call.agent_key in fleet.members) for call in calls
        ]
        for step in steps:
            step["offset"] = round(step["offset"] - row.created, 3)
        title = None if content == "shared" else row.title  # The asker may have renamed it since.
        texts = {"message": row.message, "title": title, "reply": row.reply}
        texts["transcript"] = list(map(_message, load_messages(row.transcript)))
        steps.sort(key=lambda step: step["offset"])
        turn["feedback"] = await database.read(lambda db: feedback.of_turn(db, turn_id))
        turn["has_case"] = row.has_case
        return turn | (texts if readable else dict.fromkeys(texts)) | {"content": content, "steps": steps}

    async def activity(self, user: Asker, member: Member) -> Json:
        """The raw errors of other users' calls may quote them, so those are left to `turn`."""
        tenant = tenant_of(user)
        wanted = time.time() - ACTIVITY_SECONDS
        rows, since = await self.services.database.read(
            lambda db: inspection.recent_calls(db, tenant, member.key, wanted, ACTIVITY_CALLS)
        )
        seconds = sorted(row.updated - row.started for row in rows)
        raw = self.is_operator(user)
        errors = [
            {"at": row.started, "turn_id": row.turn_id}
            | _error(cause, row.user_id == user.id, raw or not member.by_operator)
            for row in rows
            for cause in reversed(orjson.loads(row.errors or "[]"))
        ]
        return {
            "since": since,
            "calls": len(rows),
            "outcomes": dict(Counter(row.outcome for row in rows)),
            "median_seconds": _percentile(seconds, 0.5),
            "p95_seconds": _percentile(seconds, 0.95),
            "errors": errors[:ACTIVITY_ERRORS],
        }

    async def failures(self, user: Asker, members: Sequence[Member]) -> dict[str, Json]:
        """Say, by key, why the latest call or test failed, for those of `members` where it did."""
        if not members:
            return {}
        tenant = tenant_of(user)
        failing = await self.services.database.read(lambda db: inspection.failing_agents(db, tenant))
        found = {}
        for member in members:
            if last := failing.get(member.key):
                is_readers = self.is_operator(user) or not member.by_operator
                error = _error(last.cause, False, is_readers) if last.cause else {"kind": None, "text": None}
                found[member.key] = {"at": last.at, "was_test": last.was_test} | error
        return found


def _fits(turn: Json, sought: TurnFilter) -> bool:
    outcomes = ("failed", "partly_failed") if turn["outcome"] == "partly_failed" else (turn["outcome"],)
    is_users = turn["user"].lower().startswith(sought.user.lower()) or turn["user_id"] == sought.user
    return is_users and sought.outcome in ("", *outcomes)


def turn_summary(row: AnyRow, reader: Asker) -> tuple[Json, bool]:
    """Return a summary that holds no content, and whether the turn is the reader's own."""
    asker = orjson.loads(row.job)["user"]
    result = orjson.loads(row.result or "{}")
    outcome = result.get("outcome", "running")
    if outcome == "completed" and any(call["outcome"] in FAILED_OUTCOMES for call in result.get("calls", ())):
        outcome = "partly_failed"
    summary = {
        "id": row.id,
        "thread_id": row.thread_id,
        "user": asker["email"] or asker["id"],
        "user_id": asker["id"],
        "started": row.created,
        "seconds": round((row.ended or time.time()) - row.created, 3),
        "outcome": outcome,
        "input_tokens": result.get("input_tokens", 0),
        "output_tokens": result.get("output_tokens", 0),
        "calls": [{key: c[key] for key in ("agent", "outcome", "seconds")} for c in result.get("calls", ())],
    }
    return summary, asker["id"] == reader.id


def _model_step(use: Json, readable: bool, is_operator: bool) -> Json:
    """Any admin sees the cause. The server's words are the operator's, unless it refused the request."""
    raw = readable and (is_operator or use.get("was_refused"))
    text = use.get("cause") or None
    if raw and use["error"] != text:
        text = f"{text} ({use['error']})" if text else use["error"]
    return {
        "kind": "model",
        "name": use["model"],
        "offset": use["started"],
        "seconds": round(use["seconds"], 3),
        "outcome": "failed" if use["error"] else "completed",
        "errors": [{"kind": "model", "text": text}] if use["error"] else [],
        "input_tokens": use["input_tokens"],
        "output_tokens": use["output_tokens"],
    }


def _agent_step(row: AnyRow, readable: bool, readers_agent: bool) -> Json:
    call = CallRecord.load(row)
    answer = call.answer
    return {
        "kind": "agent",
        "name": call.agent,
        "agent_id": call.agent_key,
        "offset": call.started,
        "seconds": round((call.updated if call.outcome else time.time()) - call.started, 3),
        "outcome": call.outcome or "running",
        "errors": [_error(cause, readable, readers_agent) for cause in call.errors],
        "retries": max(0, len(call.errors) - bool(answer.failure)),
        "tools": answer.tools,
        "sent": call.request if readable else None,
        "received": (answer.text or (answer.question.text if answer.question else "")) if readable else None,
    }


def _error(cause: str, readable: bool, readers_agent: bool) -> Json:
    """A cause is stored as `KIND: TEXT (DETAIL)`. A remote agent's own words are only ever in DETAIL."""
    kind, _, text = cause.partition(": ")
    if readable and readers_agent:
        return {"kind": kind, "text": text}
    return {"kind": kind, "text": _DETAIL.split(text)[0] if readable or readers_agent else None}


def _message(message: Message) -> Json:
    calls = [{"name": call.name, "arguments": call.arguments} for call in message.calls]
    return {"role": message.role, "text": message.text, "calls": calls}


def _percentile(ordered: Sequence[float], share: float) -> float | None:
    return round(ordered[math.ceil(share * len(ordered)) - 1], 3) if ordered else None

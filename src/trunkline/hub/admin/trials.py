"""Trying an agent out: reading its card before it is saved, and sending it a test message."""

import asyncio
import re
import time
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from yarl import URL

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, Conflict, Failed
from trunkline.core.events import Json, render_reply
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.hub.admin.access import tenant_of
from trunkline.hub.admin.views import dialect_of, steps_to_be_trusted
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.extensions import Extensions
from trunkline.hub.fleet.members import Member, RemoteMember
from trunkline.hub.services import Services
from trunkline.hub.turns.context import MAX_SOURCES
from trunkline.loop.history import shortened
from trunkline.net.auth_settings import OAuthSettings
from trunkline.net.grants import Provider
from trunkline.net.http import origin_of
from trunkline.store import actions
from trunkline.store.agents import StoredCard

TEST_MESSAGE = "Hello. What can you help with?"
TEST_SECONDS = 60
LOOKUP_SECONDS = 10
MAX_REPLY = 20_000

# A specialist's gate words its refusals of a tenant in these ways.
_TENANT_REFUSED = re.compile(r"trusted tenants|serves only some tenants")


async def draft(
    services: Services, key: str, entry: AgentEntry, card: StoredCard | None, is_preview: bool = False
) -> RemoteMember:
    """Build the agent from this entry, and this card or else a fresh one. Nothing is stored."""
    member = RemoteMember(services, key, entry, lambda: None, card, is_preview=is_preview, by_operator=False)
    try:
        if card is None:
            await member.refresh()
        if member.card is None:
            raise BadInput(f"The agent cannot be used: {str(member.problem).rstrip('.')}.")
        report = member.card.report
        await _check_address(services, "endpoint", report.endpoint)
        if isinstance(entry.auth, OAuthSettings):
            provider = Provider(entry.auth, report.auth, services.http, origin_of(report.endpoint), False)
            await _check_address(services, "token URL", (await provider.client()).token_url)
    except Failed as error:
        raise BadInput(f"The agent cannot be used: {str(error).rstrip('.')}.") from None
    return member


async def _check_address(services: Services, what: str, url: str) -> None:
    """Say now what the address policy would refuse at the first call, where it is enforced."""
    parsed = URL(url)
    policy = services.http.policy
    host = parsed.raw_host or ""
    port = parsed.port or 0
    if policy.allows_name(host, port):
        return
    with suppress(OSError, UnicodeError):
        found = await asyncio.wait_for(services.http.resolver.resolve(host, port), LOOKUP_SECONDS)
        if not any(policy.allows_address(address["host"], port) for address in found):
            fix = "The operator can list it under network.allow"
            raise Failed(Failure("blocked", f"its {what}, at {host}:{port}, is a private address. {fix}"))


async def send_test(
    services: Services, member: Member, user: Asker, message: str, extensions: Extensions
) -> Json:
    """Send one message as this user, outside any thread: once, even while the breaker is open."""
    if (agent := member.agent) is None:
        raise Conflict("The agent cannot be asked now, since it has no usable card.")
    request = Request(
        message,
        member.shown(user),
        extensions=extensions.uris,
        route=(services.hub_id,),
        user=user if isinstance(member, RemoteMember) else None,
    )
    answer = Answer()
    started = time.monotonic()
    seconds = min(member.timeout, TEST_SECONDS)
    try:
        async with asyncio.timeout(seconds), aclosing(agent.ask(request)) as events:
            with member.health.watching(seconds, member.timeout) as attempt:
                try:
                    async for event in events:
                        attempt.heard |= not isinstance(event, Failure)
                        answer.add(event)
                except Failed as error:
                    answer.failure = error.failure
                attempt.failure = answer.failure
    except TimeoutError:
        answer.failure = Failure("timeout", f"the test timed out after {seconds:g} s")
        services.spawn(agent.cancel(replace(request, context_id=answer.context_id, task_id=answer.task_id)))
    if answer.context_id and answer.task_id and member.connector.runs_here:
        # What a specialist kept belongs to no thread, so no deletion would find it.
        forget = partial(actions.forget_task, context_id=answer.context_id, task_id=answer.task_id)
        await services.database.write(forget)
    said = answer.text or (answer.question.text if answer.question else "")
    sources = map(extensions.checked, answer.sources[:MAX_SOURCES])
    return {
        "outcome": answer.outcome,
        "reply": shortened(render_reply(said, answer.notices), MAX_REPLY),
        "seconds": round(time.monotonic() - started, 3),
        "dialect": dialect_of(member),
        "tools": answer.tools,
        "sources": [{"uri": source.uri, "payload": source.payload} for source in sources if source],
        "error": answer.failure and answer.failure.text,
        "error_kind": answer.failure and answer.failure.kind,
        "detail": (answer.failure and answer.failure.detail) or None,
        "fix": answer.failure and _fix_for(answer.failure, member, user),
    }


def _fix_for(failure: Failure, member: Member, user: Asker) -> str | None:
    if member.by_operator or failure.kind != "denied" or not _TENANT_REFUSED.search(failure.detail):
        return None
    return f"The agent does not know this tenant. {steps_to_be_trusted(member, tenant_of(user))}"

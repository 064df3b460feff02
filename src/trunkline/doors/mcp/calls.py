"""One MCP tool call: its turns, and the prompts that the client's user answers between them."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import orjson
from mcp_types import (
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    ElicitRequestFormParams,
    ElicitResult,
    EmbeddedResource,
    TextContent,
)

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput
from trunkline.core.event_json import as_json
from trunkline.core.events import Approval, CallStarted, Progress, Turn
from trunkline.core.translation import _
from trunkline.doors.common.messages import form_of
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream

MAX_TURNS = 20


@dataclass(slots=True)
class McpToolCall:
    hub: Hub
    user: Asker
    agent: str | None
    report: Callable[[float, None, str], Awaitable[None]]
    stops_when_cancelled: bool
    turns: list[Turn] = field(default_factory=list)
    prompted: list[str] = field(default_factory=list)
    """The approvals and questions that were put to the user, whatever came of it."""
    _steps: "count[int]" = field(default_factory=lambda: count(1))

    async def ask(self, message: str, thread_id: str | None) -> None:
        stream = await self.hub.submit(
            message, thread_id=thread_id, user=self.user, agent=self.agent, from_person=False
        )
        await self._follow(stream)

    async def next_prompt(self) -> tuple[str, ElicitRequestFormParams] | None:
        """Return a form, and its key: the id of an approval, or of a turn that asks a question."""
        last = self.turns[-1]
        if len(self.turns) >= MAX_TURNS:
            return None
        for approval in await self._waiting():
            if approval.role is None and approval.id not in self.prompted:
                return approval.id, _form(
                    _("Approve this? {action}", action=_action(approval)), "approve", "boolean"
                )
        if last.questions and last.turn_id not in self.prompted:
            asked = "\n\n".join(question.text for question in last.questions)
            return last.turn_id, _form(asked, "answer", "string")
        return None

    async def take(self, key: str, reply: ElicitResult) -> None:
        """Only an accepted form with its box ticked approves. A dismissed one decides nothing."""
        self.prompted.append(key)
        last = self.turns[-1]
        form = (reply.content or {}) if reply.action == "accept" else {}
        if key == last.turn_id:
            if isinstance(answer := form.get("answer"), str) and answer.strip():
                await self.ask(answer, last.thread_id)
        elif key in (approval.id for turn in self.turns for approval in turn.pending):
            approve = False if reply.action == "decline" else form.get("approve")
            if isinstance(approve, bool):
                await self._follow(await self.hub.decisions.decide(self.user, key, approve))

    def dump(self, key: str) -> str:
        """Write the state that the client holds meanwhile. It is checked against the user on its return."""
        return orjson.dumps([key, [turn.turn_id for turn in self.turns], self.prompted]).decode()

    async def load(self, state: str) -> str:
        """Read what `dump` wrote, and return the key of the prompt."""
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(state):
                case [str(key), list(ids), list(prompted)] if 0 < len(ids) <= MAX_TURNS:
                    self.prompted = prompted
                    for turn_id in ids:
                        self.turns.append(await (await self.hub.attach(self.user, str(turn_id))).result())
                    return key
        raise BadInput("The requestState is not one that this hub gave out.")

    async def result(self) -> CallToolResult:
        last = self.turns[-1]
        url = self.hub.public_url
        waiting = await self._waiting()
        # The questions of earlier turns have been answered.
        said = [turn.reply_without("approval", "question") for turn in self.turns[:-1]]
        said.append(last.reply_without("approval"))
        for approval in waiting:
            who = f"Someone with the role {approval.role}" if approval.role else "The user"
            said.append(f"Not done yet: {_action(approval)}\n{who} must approve it at {url}. No tool can.")
        links = self.hub.file_links(last.thread_id)
        reply = links.sign("\n\n".join(filter(None, said)))
        content: list[ContentBlock] = [TextContent(text=reply)]
        content.append(TextContent(text=f"thread_id: {last.thread_id}"))
        for file in (file for turn in self.turns for file in turn.files):
            blob = base64.b64encode((await self.hub.threads.file(self.user, file.id)).content).decode()
            resource = BlobResourceContents(uri=links.url(file.id), mime_type=file.media_type, blob=blob)
            content.append(EmbeddedResource(resource=resource))
        structured = {
            "reply": reply,
            "thread_id": last.thread_id,
            "calls": [as_json(call) for turn in self.turns for call in turn.calls],
            "sources": [as_json(source) for turn in self.turns for source in turn.sources],
            "data": [as_json(each) for turn in self.turns for each in turn.data],
            "pending": list(map(as_json, waiting)),
        }
        return CallToolResult(
            content=content, structured_content=structured, is_error=last.outcome != "completed"
        )

    async def _waiting(self) -> list[Approval]:
        ours = {approval.id for turn in self.turns for approval in turn.pending}
        waiting = await self.hub.decisions.waiting_in(self.turns[-1].thread_id) if ours else []
        return [approval for approval in waiting if approval.id in ours]

    async def _follow(self, stream: TurnStream) -> None:
        try:
            async for batch in stream.batches(self.hub.config.keep_alive_seconds):
                for event in batch or [Progress(_("Still working"))]:
                    if isinstance(event, Progress | CallStarted):
                        note = (
                            event.text
                            if isinstance(event, Progress)
                            else _("Asking {agent}", agent=event.name)
                        )
                        await self.report(next(self._steps), None, note)
                    elif isinstance(event, Turn):
                        self.turns.append(event)
        except asyncio.CancelledError:
            if self.stops_when_cancelled and not self.hub.is_closing:
                self.hub.spawn(self.hub.stop(self.user, stream.thread_id, stream.turn_id))
            raise


def _action(approval: Approval) -> str:
    return f"{approval.summary}\n{approval.tool} {orjson.dumps(approval.arguments).decode()}"


def _form(message: str, name: str, kind: str) -> ElicitRequestFormParams:
    return ElicitRequestFormParams(message=message, requested_schema=form_of(name, kind))

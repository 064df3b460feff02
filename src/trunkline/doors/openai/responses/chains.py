"""Going on from an earlier response: in its thread the first time, and in a copy of it after that."""

from collections.abc import Sequence
from typing import NamedTuple

from trunkline.core.askers import Asker
from trunkline.core.errors import TrunklineError
from trunkline.core.events import File, Json
from trunkline.doors.common.callers import hub_of
from trunkline.doors.openai.exchanges import Exchange
from trunkline.hub.bookmarks import code_to_decide
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.hub import Hub
from trunkline.hub.saved_responses import SavedResponse
from trunkline.hub.turns.live import TurnStream

COPIED_FILES = 10
COPIED_THREADS = 20

Segment = Sequence[str]
"""A run of turns: their thread, the first of them or "" for the thread's start, and the last."""


class Link(NamedTuple):
    stream: TurnStream
    threads: list[str]
    """The threads that the conversation has been in, and whose approvals it may decide."""
    detour: list[Segment]
    """The conversation, if the turn had to go to a thread that holds another branch."""


async def follow(exchange: Exchange, previous: SavedResponse) -> Link:
    """Submit the new messages, so that they see the earlier response, and no message that came after it."""
    hub, user = hub_of(exchange.request), exchange.user
    saved = hub.saved_responses(user)
    threads = list(dict.fromkeys([*previous.note.get("threads", ()), previous.thread_id]))[-COPIED_THREADS:]
    segments = previous.note.get("detour") or [(previous.thread_id, "", previous.turn_id)]
    messages = _joined(exchange.messages)
    # A hub's model may have written the words, so they decide nothing.
    code = None if exchange.is_from_hub else code_to_decide(messages[-1].text.strip())
    deciding = await saved.thread_that_offered(code) if code else None
    if deciding not in threads:
        deciding = None
    may_stay = len(messages) == 1 and deciding in (None, previous.thread_id)
    stays = may_stay and await saved.claim(previous)
    try:
        thread_id = previous.thread_id if stays else deciding
        earlier = [] if thread_id else await _history(hub, user, segments)
        options = exchange.options | {"agent": exchange.agent, "from_person": bool(deciding)}
        stream = await hub.submit_conversation(
            [*earlier, *messages], thread_id=thread_id, user=user, **options
        )
    except TrunklineError:
        if stays:
            await saved.release(previous)
        raise
    if deciding and not stays:
        return Link(stream, threads, [*segments, (stream.thread_id, stream.turn_id, stream.turn_id)])
    return Link(stream, threads, [])


def _joined(messages: list[ClientMessage]) -> list[ClientMessage]:
    """Several messages that are all the user's make one turn."""
    if any(message.role != "user" for message in messages):
        return messages
    text = "\n\n".join(message.text for message in messages)
    return [ClientMessage("user", text, [file for message in messages for file in message.files])]


async def _history(hub: Hub, user: Asker, segments: Sequence[Segment]) -> list[ClientMessage]:
    said: list[Json] = []
    for thread_id, first, last in segments:
        messages = (await hub.threads.get(user, thread_id))["messages"]
        turn_ids = [message["turn_id"] for message in messages]
        end = len(turn_ids) - turn_ids[::-1].index(last)
        said += messages[turn_ids.index(first) if first else 0 : end]
    file_ids = [file["id"] for message in said if message["role"] == "user" for file in message["files"]]
    files: dict[str, File] = {
        file_id: await hub.threads.file(user, file_id) for file_id in file_ids[-COPIED_FILES:] if file_id
    }
    return [
        ClientMessage(
            each["role"], each["text"], [files[it["id"]] for it in each["files"] if it["id"] in files]
        )
        for each in said
    ]

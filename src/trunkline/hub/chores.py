"""What chat clients ask a model about a conversation, such as its title. No agent may hear of it."""

import re
from collections.abc import Sequence

from trunkline.core.askers import Asker
from trunkline.core.events import Turn
from trunkline.core.requests import Request, new_id
from trunkline.core.tools import Context
from trunkline.hub.conversations import Line
from trunkline.hub.hub import Hub
from trunkline.hub.resent import MARK
from trunkline.hub.turns.jobs import MAX_MESSAGE_CHARACTERS
from trunkline.loop.history import shortened, trimmed
from trunkline.models.base import Message, ModelRequest
from trunkline.store import turns

TITLE_WORDS = 6

_SPEAKER = re.compile(r"^[^\w\n]{0,3}(user|human|assistant|ai)[^\w\n]{0,3}:(.*)", re.I | re.M)
_QUOTED = re.compile(r"^### Task:|<chat_history>|\b(history|conversation):\s{1,4}user:", re.I)
_ABOUT_THE_CHAT = re.compile(
    r"\b(title|tags|follow-up questions) (\w+ ){1,3}(the|this|our|following) (conversation|chat)\b", re.I
)
_NO_AGENTS = (
    "This is a request about a conversation, so you can reach no agent and take no action. "
    "Do only what it asks about the text. If it asks for an action, say that you cannot take one here."
)


def is_chore(instructions: str, lines: Sequence[Line], streamed: bool) -> bool:
    """A chore quotes a conversation inside one message, or names the conversation as its subject.

    People paste transcripts too, but their messages are streamed, and clients' chores seldom are.
    """
    text = lines[-1].text
    if text.lstrip().startswith("@"):
        return False
    if _ABOUT_THE_CHAT.search(text[:500]):
        return True
    if streamed or any(line.role == "assistant" for line in lines):
        return False
    speakers = {speaker.lower() for speaker, _ in _SPEAKER.findall(text)}
    quotes = MARK.search(text) or len(speakers) > 1 or _QUOTED.search(text)
    return bool(quotes or _ABOUT_THE_CHAT.search(instructions[:500]))


async def do_chore(hub: Hub, user: Asker, instructions: str, lines: Sequence[Line]) -> Turn:
    """The model's own answer, with no tools and no thread. It counts against the user's limits."""
    for check in hub.turns.before:
        await check(user)
    model, turn = hub.services.model, Turn("", new_id())
    if not model.is_language_model:
        said = _SPEAKER.search(lines[0].text)
        turn.reply = " ".join((said[2] if said else lines[0].text).split()[:TITLE_WORDS])
        return turn
    messages = [
        Message("user" if line.role == "user" else "assistant", shortened(text, MAX_MESSAGE_CHARACTERS))
        for line in lines
        if (text := MARK.sub("", line.text))
    ]
    request = ModelRequest(
        f"{_NO_AGENTS}\n\n{instructions}".strip(),
        trimmed(messages, hub.config.turns.history_tokens) or messages[-1:],
        (),
        Context(Request(lines[-1].text, user), lambda _: None),
    )
    reply = await model.reply(request, lambda _: None)
    tokens = turn.input_tokens, turn.output_tokens = reply.input_tokens, reply.output_tokens
    name = reply.model or model.name
    await hub.services.database.write(lambda db: turns.add_usage(db, user, turn.turn_id, name, tokens))
    turn.reply = reply.message.text
    return turn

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
from trunkline.models.usage import counted_reply

TITLE_WORDS = 6

_SPEAKER = re.compile(r"^[^\w\n]{0,3}(user|human|assistant|ai)[^\w\n]{0,3}:(.*)", re.I | re.M)
_QUOTED = re.compile(r"^### Task:|<chat_history>|\b(history|conversation):\s{1,4}user:", re.I)
_CHAT = r"(the|this|our) (\w+ )?(conversation|chat)\b"
_FOR_THE_CHAT = rf"(\w+ )?(for|of|on|that \w+s|\w+ing) {_CHAT}"
_TITLING = re.compile(
    rf"\btitle {_FOR_THE_CHAT}|\b{_CHAT} (a|into a|as a) ([\w-]+ ){{0,3}}(title|name)\b"
    r"|^you are an? (\w+ ){0,3}(title generator|titling)",
    re.I,
)
_TAGGING = re.compile(rf"\b(tags|follow-up questions) {_FOR_THE_CHAT}", re.I)
_TITLE = re.compile(r"\b(title|titel|titre|título|titolo|заголовок)\b|标题|標題|タイトル|제목", re.I)
_NO_AGENTS = (
    "This is a request about a conversation, so you can reach no agent and take no action. "
    "Do only what it asks about the text. If it asks for an action, say that you cannot take one here."
)


def is_chore(instructions: str, lines: Sequence[Line], streamed: bool) -> bool:
    """A chore quotes a conversation inside one message, or names the conversation as its subject.

    People paste transcripts too, but their messages are streamed, under no instructions about a title.
    """
    text = lines[-1].text
    if text.lstrip().startswith("@"):
        return False
    if _TITLING.search(text[:500]) or _TAGGING.search(text[:500]):
        return True
    if any(line.role == "assistant" for line in lines):
        return False
    if _TITLING.search(instructions[:500]) or _TITLING.search(lines[0].text[:500]):
        return True
    if streamed and not _TITLE.search(instructions[:500]):
        return False
    speakers = {speaker.lower() for speaker, _ in _SPEAKER.findall(text)}
    return bool(MARK.search(text) or len(speakers) > 1 or _QUOTED.search(text))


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
    async with hub.services.ledger.charging(user, lines[-1].text):
        reply = await counted_reply(model, request, lambda _: None)
    turn.input_tokens = reply.input_tokens
    turn.output_tokens = reply.output_tokens
    turn.reply = reply.message.text
    return turn

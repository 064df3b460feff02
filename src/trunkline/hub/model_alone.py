"""Asking the hub's language model with no agents, tools or thread."""

from collections.abc import Sequence

from trunkline.core.askers import Asker
from trunkline.core.events import Json, Turn
from trunkline.core.requests import Request, new_id
from trunkline.core.tools import Context
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.services import Services
from trunkline.hub.turns.requests import MAX_MESSAGE_CHARACTERS
from trunkline.loop.history import shortened, trimmed
from trunkline.models.base import Message, ModelRequest


async def ask_model_alone(
    services: Services,
    user: Asker,
    instructions: str,
    history: Sequence[ClientMessage],
    response_format: Json | None,
) -> Turn:
    *earlier, last = [
        Message(
            "user" if message.role == "user" else "assistant", shortened(message.text, MAX_MESSAGE_CHARACTERS)
        )
        for message in history
        if message.text or message is history[-1]
    ]
    messages = [*trimmed(earlier, services.config.turns.history_tokens), last]
    instructions = await services.middleware.on_instructions(instructions, user)
    context = Context(Request(last.text, user), lambda _: None)
    request = ModelRequest(instructions, messages, (), context, response_format=response_format)
    async with services.ledger.charging(user, last.text):
        reply = await services.middleware.call_model(services.model, request, lambda _: None)
    turn = Turn("", new_id(), await services.middleware.on_answer(reply.message.text, user, "side_reply"))
    turn.input_tokens = reply.input_tokens
    turn.output_tokens = reply.output_tokens
    return turn

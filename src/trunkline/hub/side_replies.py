"""Replies that involve no agent and no thread, such as the title that a client wants for a chat."""

from collections.abc import Sequence

from trunkline.core.askers import Asker
from trunkline.core.events import Json, Turn
from trunkline.core.requests import Request, new_id
from trunkline.core.tools import Context
from trunkline.hub.external_threads import ClientMessage, screened, screened_history
from trunkline.hub.services import Services
from trunkline.models.base import ModelRequest
from trunkline.models.history import fitted_history


class SideReplies:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def ask_model(
        self,
        user: Asker,
        instructions: str,
        messages: Sequence[ClientMessage],
        response_format: Json | None = None,
    ) -> Turn:
        """Call the language model, which the hub must have. The user is charged."""
        messages = await self.screen(user, messages)
        *earlier, last = [each.for_model() for each in messages if each.text or each is messages[-1]]
        history = fitted_history(earlier, self._services.config.turns.history_tokens)
        middleware = self._services.middleware
        instructions = await middleware.on_instructions(instructions, user)
        context = Context(Request(last.text, user), lambda _: None)
        request = ModelRequest(instructions, [*history, last], (), context, response_format=response_format)
        async with self._services.ledger.charging(user, last.text):
            reply = await middleware.call_model(self._services.model, request, lambda _: None)
        text = await middleware.on_answer(reply.message.text, user, "side_reply")
        return Turn("", new_id(), text, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)

    async def screen(self, user: Asker, messages: Sequence[ClientMessage]) -> list[ClientMessage]:
        """Pass a conversation through middleware, for a door that answers its last message by itself."""
        middleware = self._services.middleware
        earlier = await screened_history(middleware, user, messages[:-1])
        return [*earlier, await screened(middleware, user, messages[-1])]

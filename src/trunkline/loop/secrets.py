"""Keeping the secret arguments of a turn's calls out of its stored transcript."""

from dataclasses import replace

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.masking import MASK, has_secrets, leaves
from trunkline.core.tools import Tool
from trunkline.models.base import Message, ToolCall

NOT_KEPT = "(These words held a secret, so they are not kept.)"
_WORDS = {"request", "message"}  # the arguments that hold what an agent is asked
_SHORTEST_IN_TEXT = 4  # anything shorter would also match ordinary words and figures


def without_requests(messages: list[Message]) -> list[Message]:
    """A turn without the words that asked for it, for when an unknown part of them is a secret."""

    def cleaned(message: Message) -> Message:
        if message.role == "user":
            return Message("user", NOT_KEPT)
        calls = [
            replace(call, arguments=call.arguments | dict.fromkeys(call.arguments.keys() & _WORDS, NOT_KEPT))
            for call in message.calls
        ]
        return Message("assistant", calls=calls) if calls else message

    return list(map(cleaned, messages))


class CallSecrets:
    def __init__(self) -> None:
        self._masked: dict[int, Json] = {}  # by the id() of their call
        self._values: set[str] = set()

    def note_call(self, call: ToolCall, tool: Tool) -> None:
        """Until the arguments are validated, any of them may be a secret that is out of place."""
        if tool.takes_secrets:
            self._masked[id(call)] = dict.fromkeys(call.arguments, MASK)

    def note_prepared(self, call: ToolCall, tool: Tool, arguments: Json) -> None:
        if tool.takes_secrets and MASK in leaves(call.arguments):
            raise ToolError("The call was not made: secrets are not kept. Ask the user for this one again.")
        if not (tool.takes_secrets or tool.writes):
            return
        shown = tool.shown(arguments)
        secret = {name: shown[name] for name in call.arguments if has_secrets(shown.get(name))}
        if secret or tool.takes_secrets:
            self._masked[id(call)] = call.arguments | secret
        for name, value in secret.items():
            hidden = set(map(str, leaves(call.arguments[name]))) - set(map(str, leaves(value)))
            self._values.update(each for each in hidden if len(each) >= _SHORTEST_IN_TEXT)

    def removed_from(self, messages: list[Message]) -> list[Message]:
        return list(map(self._cleaned, messages)) if self._masked else messages

    def _cleaned(self, message: Message) -> Message:
        text = message.text
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, MASK)
        calls = [
            replace(call, arguments=self._masked.get(id(call), call.arguments)) for call in message.calls
        ]
        # What a provider wants back may repeat the calls, or the model's reasoning about them.
        repeats = any(id(call) in self._masked for call in message.calls)
        repeats |= any(value in str(message.extra) for value in self._values)
        for attachment in message.attachments:
            if attachment.reading and any(value in attachment.reading.text for value in self._values):
                attachment.reading = None
        return replace(message, text=text, calls=calls, extra=None if repeats else message.extra)

"""The stored conversation, put into a form that the model's server accepts."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trunkline.core.text import well_formed
from trunkline.models.base import Message, ToolCall
from trunkline.models.history import turn_starts
from trunkline.models.quirks import Quirks
from trunkline.models.toolset import Toolset

# Where each client keeps reasoning that is signed for one exact prompt.
_SIGNED = frozenset(("output", "reasoning_details", "response"))


def without_signed_reasoning(message: Message) -> Message:
    """Signed reasoning is of use only in its own turn. Later the prompt differs, and servers refuse it."""
    if not message.extra or message.role != "assistant":
        return message
    extra = {
        model: {name: value for name, value in fields.items() if name not in _SIGNED}
        for model, fields in message.extra.items()
        if isinstance(fields, dict) and fields.keys() - _SIGNED
    }
    # Local matching keeps its open question here, which the next turn needs.
    plain = {name: value for name, value in message.extra.items() if not isinstance(value, dict)}
    return replace(message, extra=plain | extra or None)


def prepare_messages(messages: Sequence[Message], toolset: Toolset, quirks: Quirks) -> list[Message]:
    """No message is empty, and every call has a valid name, an id of its own, and a result after it."""
    prepared: list[Message] = []
    taken: set[str] = set()
    turn_start = max(turn_starts(messages), default=0)
    for at, message in enumerate(messages):
        if message.role == "user":
            prepared.append(_with_text(message, "(An empty message.)"))
        elif message.role == "assistant" and (message.calls or message.text.strip()):
            message = _with_text(without_signed_reasoning(message) if at < turn_start else message, "")
            if message.calls:
                prepared += _exchange(message, _results_after(messages, at), toolset, quirks, taken)
            else:
                prepared.append(message)
    if prepared and prepared[0].role != "user":
        prepared.insert(0, Message("user", "(The conversation starts.)"))
    return list(_alternating(prepared)) if quirks.alternating_roles else prepared


def _with_text(message: Message, if_blank: str) -> Message:
    text = well_formed(message.text) if message.text and not message.text.isspace() else if_blank
    return message if text == message.text else replace(message, text=text)


def _results_after(messages: Sequence[Message], at: int) -> dict[str, list[Message]]:
    """Group the results by their call's id. Some models give several calls one id."""
    results: dict[str, list[Message]] = {}
    for index in range(at + 1, len(messages)):
        if messages[index].role != "tool":
            break
        results.setdefault(messages[index].call_id, []).append(messages[index])
    return results


def _exchange(
    message: Message, results: dict[str, list[Message]], toolset: Toolset, quirks: Quirks, taken: set[str]
) -> list[Message]:
    calls = []
    answers = []
    for call in message.calls:
        id = call.id
        while id in taken or not quirks.call_id.fullmatch(id):
            id = hashlib.sha256(f"{id} {len(taken)}".encode()).hexdigest()[:9]
        taken.add(id)
        calls.append(ToolCall(id, *toolset.as_sent(call), extra=call.extra))
        text = results[call.id].pop(0).text if results.get(call.id) else "Its outcome is unknown."
        answers.append(_with_text(Message("tool", text, call_id=id), "(An empty result.)"))
    if not quirks.one_call_per_message or len(calls) == 1:
        return [Message("assistant", message.text, calls, extra=message.extra), *answers]
    exchange: list[Message] = []
    for call, answer in zip(calls, answers, strict=True):
        exchange += [Message("assistant", "" if exchange else message.text, [call]), answer]
    return exchange


def _alternating(messages: list[Message]) -> Iterator[Message]:
    """The sides take turns, as Mistral's and Gemma's templates demand.

    A relayed answer or a failed turn leaves the assistant with no words. Filling the gap is kept for servers
    that insist, since a model may take to imitating the filler.
    """
    previous = ""
    for message in messages:
        if message.role == "user" and previous in ("tool", "user"):
            yield Message("assistant", "(That turn ended here.)")
        elif message.role == "assistant" == previous:
            yield Message("user", "(Go on.)")
        yield message
        previous = message.role

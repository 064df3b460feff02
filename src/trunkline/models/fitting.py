"""Making a request smaller, so that it fits a model's window."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.models.base import Message, ModelRequest
from trunkline.models.tokens import estimate_messages, estimate_tokens, prompt_tokens, shortened_to_tokens

_SHORTEST_RESULT_TOKENS = 100
_CUT_NOTICE_TOKENS = 16


def fitted(request: ModelRequest, tokens: int) -> ModelRequest:
    """Drop the oldest turns, and then cut this turn's results. The user's message is never cut."""
    if (excess := prompt_tokens(request) - tokens) <= 0:
        return request
    request = replace(request, messages=without_oldest(request.messages, excess))
    return _with_results_cut(request, prompt_tokens(request) - tokens)


def without_oldest(messages: Sequence[Message], excess: int) -> Sequence[Message]:
    """Drop whole turns until that many tokens are saved, but never the last turn."""
    kept = 0
    for start in turn_starts(messages):
        if excess <= 0:
            break
        excess -= estimate_messages(messages[kept:start])
        kept = start
    return messages[kept:]


def without_older_turns(request: ModelRequest) -> ModelRequest | None:
    """Drop the older half of the request's earlier turns. Return None if it has none."""
    starts = turn_starts(request.messages)
    if len(starts) < 2:
        return None
    return replace(request, messages=request.messages[starts[len(starts) // 2] :])


def with_results_halved(request: ModelRequest) -> ModelRequest | None:
    shorter = _with_results_cut(request, estimate_messages(request.tool_results) // 2)
    return shorter if prompt_tokens(shorter) < prompt_tokens(request) * 0.9 else None


def turn_starts(messages: Sequence[Message]) -> list[int]:
    return [at for at, message in enumerate(messages) if message.role == "user"]


def _with_results_cut(request: ModelRequest, excess: int) -> ModelRequest:
    """Short results stay whole, and the long ones share the rest of the room equally."""
    sizes = sorted((estimate_tokens(result.text) for result in request.tool_results), reverse=True)
    room = sum(sizes) - excess
    while sizes and sizes[-1] <= room // len(sizes):
        room -= sizes.pop()
    if not sizes:
        return request
    share = max(room // len(sizes), _SHORTEST_RESULT_TOKENS)
    messages = [
        replace(message, text=shortened_to_tokens(message.text, share - _CUT_NOTICE_TOKENS))
        if message.role == "tool" and estimate_tokens(message.text) > share
        else message
        for message in request.messages
    ]
    return replace(request, messages=messages)

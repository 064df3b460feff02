"""Making a request smaller, so that it fits a model's window."""

from dataclasses import replace

from trunkline.models.base import Message, ModelRequest
from trunkline.models.history import LEFT_OUT, fitted_history, turn_starts, with_long_texts_cut
from trunkline.models.tokens import estimate_messages, prompt_tokens


def fitted(request: ModelRequest, tokens: int) -> ModelRequest:
    """Shorten the earlier turns, and then cut this turn's results. The user's message is never cut."""
    if (excess := prompt_tokens(request) - tokens) <= 0:
        return request
    start = max(turn_starts(request.messages), default=0)
    earlier = request.messages[:start]
    room = estimate_messages(earlier) - excess
    history = fitted_history(earlier, room)
    if history and estimate_messages(history) > room:
        history = []
    if earlier and not history:
        history = [Message("user", LEFT_OUT)]
    current = with_long_texts_cut(request.messages[start:], ["tool"], estimate_messages(history) - room)
    return replace(request, messages=history + current)


def halved(request: ModelRequest) -> ModelRequest | None:
    """Halve the earlier turns, or else this turn's results. Return None if that saves next to nothing."""
    size = prompt_tokens(request)
    earlier = request.messages[: max(turn_starts(request.messages), default=0)]
    for part in (earlier, request.tool_results):
        shorter = fitted(request, size - estimate_messages(part) // 2)
        if prompt_tokens(shorter) < size * 0.9:
            return shorter
    return without_older_turns(request)


def without_older_turns(request: ModelRequest) -> ModelRequest | None:
    """Drop the older half of the request's earlier turns. Return None if it has none."""
    starts = turn_starts(request.messages)
    if len(starts) < 2:
        return None
    return replace(request, messages=request.messages[starts[len(starts) // 2] :])

"""Fitting the earlier turns of a conversation into a number of tokens.

What agents and the model said goes before what the user said, and every cut is marked. Cuts advance by whole
blocks, so that most turns start with the same text as the one before, which a provider's cache needs.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from trunkline.models.base import Message
from trunkline.models.tokens import estimate_messages, estimate_tokens, fractional_tokens, shortened_to_tokens

READ_TOOL = "read_message"
LEFT_OUT = "[Earlier messages are left out here.]"
_BLOCK_TOKENS = 3000
_ANSWER_START_TOKENS = 40
_USER_START_TOKENS = 200
_MARK_TOKENS = 50

Exchange = list[Message]


def turn_starts(messages: Sequence[Message]) -> list[int]:
    return [at for at, message in enumerate(messages) if message.role == "user"]


def fitted_history(messages: Sequence[Message], room: int, recent: float = math.inf) -> list[Message]:
    """Return the messages within `room`. Even with room left, answers older than `recent` tokens are cut."""
    turns = [list(messages[start:end]) for start, end in pairwise([*turn_starts(messages), len(messages)])]
    if not turns:
        return []
    if room <= 0:
        return [_mark_up_to(messages[-1].number)]
    size = estimate_messages(messages)
    if size <= min(room, recent):
        return _joined(turns)
    *older, last = turns
    block = max(1, min(_BLOCK_TOKENS, room // 4))

    def excess() -> int:
        return estimate_messages(_joined([*older, last])) - room

    short = list(map(_with_short_answers, older))
    stale = size - estimate_messages(_joined([*short, last])) - recent
    older = _with_oldest_replaced(older, short, max(size - room, stale), block)
    steps: list[Callable[[Exchange], Exchange]] = [_without_answers, _with_short_question]
    for step in steps:
        if (over := excess()) <= 0:
            return _joined([*older, last])
        older = _with_oldest_replaced(older, list(map(step, older)), over, block)
    last = _within(last, max(room - estimate_messages(_joined(older)), room // 2))
    if not older or (over := excess()) <= 0:
        return _joined([*older, last])
    kept = _joined([*_with_oldest_replaced(older, [[]] * len(older), over + _MARK_TOKENS, block), last])
    return [_mark_up_to(kept[0].number - 1), *kept]


def with_long_texts_cut(messages: Sequence[Message], roles: Sequence[str], excess: int) -> list[Message]:
    """Save that many tokens. Short texts stay whole, and the long ones share the rest of the room equally."""
    sizes = sorted((estimate_tokens(each.text) for each in messages if each.role in roles), reverse=True)
    room = sum(sizes) - excess
    while sizes and sizes[-1] <= room // len(sizes):
        room -= sizes.pop()
    if not sizes:
        return list(messages)
    share = max(room // len(sizes) - _MARK_TOKENS, _ANSWER_START_TOKENS)
    return [_cut(each, share) if each.role in roles else each for each in messages]


def _mark_up_to(number: int) -> Message:
    mark = f"[Messages 1 to {number} are left out. {READ_TOOL} gives each.]"
    return Message("user", mark if number > 0 else LEFT_OUT)


def _with_oldest_replaced(
    turns: list[Exchange], shorter: list[Exchange], excess: float, block: int
) -> list[Exchange]:
    """Put shorter turns in place of the oldest, until the excess, rounded up to whole blocks, is saved."""
    to_save: float = math.ceil(max(excess, 0) / block) * block
    count = 0
    while to_save > 0 and count < len(turns):
        to_save -= _saved(turns[count], shorter[count])
        count += 1
    return shorter[:count] + turns[count:]


def _saved(turn: Exchange, shorter: Exchange) -> float:
    if len(turn) != len(shorter):
        return estimate_messages(turn) - estimate_messages(shorter)
    # Only texts differ, so a long thread is spared the measuring of its calls.
    changed = ((whole, cut) for whole, cut in zip(turn, shorter, strict=True) if whole is not cut)
    return sum(fractional_tokens(whole.text) - fractional_tokens(cut.text) for whole, cut in changed)


def _with_short_answers(turn: Exchange) -> Exchange:
    return [turn[0], *(_cut(message, _ANSWER_START_TOKENS) for message in turn[1:])]


def _without_answers(turn: Exchange) -> Exchange:
    question, *rest = turn
    numbers = ", ".join(str(message.number) for message in rest if message.number and message.text)
    mark = f"[Left out: {READ_TOOL} {numbers}]" if numbers else "[The reply is left out.]"
    return min(turn, [question, Message("assistant", mark)], key=estimate_messages)


def _with_short_question(turn: Exchange) -> Exchange:
    return [_cut(turn[0], _USER_START_TOKENS), *turn[1:]]


def _within(turn: Exchange, room: int) -> Exchange:
    """Cut the turn's answers, and the user's message too if that is not enough."""
    for roles in (("assistant", "tool"), ("user",)):
        turn = with_long_texts_cut(turn, roles, estimate_messages(turn) - room)
    return turn


def _cut(message: Message, tokens: int) -> Message:
    if estimate_tokens(message.text) <= tokens + _MARK_TOKENS:
        return message
    hint = f": {READ_TOOL} {message.number}" if message.number else ""
    return replace(message, text=shortened_to_tokens(message.text, tokens, hint))


def _joined(turns: Sequence[Exchange]) -> list[Message]:
    return [message for turn in turns for message in turn]

"""A known user's click. A button's value only names what is meant: the hub checks whose that is."""

import asyncio
import time
from contextlib import suppress
from dataclasses import asdict

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound
from trunkline.core.events import Json, Notice, Turn
from trunkline.core.text import clipped, plain
from trunkline.core.translation import _
from trunkline.doors.messaging.answers import follow, is_fit_for_others
from trunkline.doors.messaging.composing import questions_of
from trunkline.doors.messaging.context import load_address
from trunkline.doors.messaging.events import Click
from trunkline.doors.messaging.exchange import Exchange, Refusal
from trunkline.doors.messaging.messages import refusals_in_words
from trunkline.doors.messaging.prompts import keep_current
from trunkline.doors.messaging.ratings import RATING_VERBS, rate
from trunkline.doors.messaging.replies import Reply
from trunkline.hub.messaging.conversations import Conversation, as_anyone
from trunkline.hub.messaging.jobs import Job

THUMBS_WAIT_SECONDS = 3.0

Clicked = Exchange[Click]


async def handle_click(clicked: Clicked) -> None:
    value = clicked.event.value
    if value in ("up", "down"):
        value = f"{await _thumbs_of_message(clicked)}:{value}"
    match value.split(":") if value.isascii() and value.isprintable() else []:
        case ["approve" | "decline" | "withdraw" as verb, thread_id, approval_id]:
            await _decide(clicked, verb, await _own_conversation(clicked, thread_id), approval_id)
        case ["share", thread_id, turn_id]:
            await _share(clicked, *await _own_turn(clicked, thread_id, turn_id))
        case ["answer", thread_id, turn_id, number] if number.isdecimal():
            await _answer(clicked, *await _own_turn(clicked, thread_id, turn_id), int(number))
        case ["rate", thread_id, turn_id, verb] if verb in RATING_VERBS:
            conversation, _turn = await _own_turn(clicked, thread_id, turn_id)
            await rate(clicked, conversation, turn_id, verb)
        case _:
            raise _not_yours()


async def _decide(clicked: Clicked, verb: str, conversation: Conversation | None, approval_id: str) -> None:
    door = clicked.door
    click = clicked.event
    user = _as_in(clicked, conversation) if conversation else clicked.user
    decisions = door.hub.decisions
    with refusals_in_words():
        try:
            if verb == "withdraw":
                stream = await decisions.withdraw(user, approval_id)
            else:
                stream = await decisions.decide(
                    user, approval_id, verb == "approve", idempotency_key=clicked.key
                )
        except NotFound:
            raise _not_yours() from None
        except Conflict:  # It is theirs, but waits no longer.
            await keep_current(door, user.account_id, approval_id, click.place, click.message)
            raise
    await keep_current(door, user.account_id, approval_id, click.place, click.message)
    if conversation and stream.thread_id:
        await follow(door, user, conversation, stream, is_late=click.place.is_direct)


async def _share(clicked: Clicked, conversation: Conversation, turn: Turn) -> None:
    door = clicked.door
    jobs = door.messaging.jobs
    # Once the answer's own job is forgotten, it cannot be told whether it was shared before.
    if not (await jobs.is_known(turn.turn_id) and await is_fit_for_others(door, turn)):
        raise Refusal(_("This answer can no longer be shared."))
    user = clicked.user
    payload: Json = {"thread_id": conversation.thread_id, "turn_id": turn.turn_id, "at": time.time()}
    payload |= {"name": clipped(clicked.person.name, 100), "locale": user.locale}
    payload |= {"clicked_in": asdict(clicked.event.place), "clicked": clicked.event.message}
    job = Job(f"{door.name}.share", f"share-{turn.turn_id}", user.tenant, payload, user_id=user.id)
    if not await jobs.add(job) and clicked.attempt == 1:
        raise Refusal(_("You have already shared this answer."))


async def _answer(clicked: Clicked, conversation: Conversation, turn: Turn, number: int) -> None:
    door = clicked.door
    click = clicked.event
    if number >= len(questions := questions_of(turn)):
        raise _not_yours()
    user = _as_in(clicked, conversation)
    key = f"answer-{turn.turn_id}-{number}"
    with refusals_in_words():
        earlier = await door.messaging.turn_begun_by(user, key)
        stream = earlier or await door.hub.submit(
            click.text, thread_id=conversation.thread_id, user=user, idempotency_key=key
        )
    await follow(door, user, conversation, stream, is_late=click.place.is_direct)
    if earlier and clicked.attempt == 1:
        raise Refusal(_("You have already answered this question."))
    room = door.platform.max_characters // 4
    answered = Notice("outcome", _("Answered: {text}", text=plain(clipped(click.text, room))))
    await clicked.respond(Reply(clipped(questions[number], room), [answered]), click.place, click.message)


async def _thumbs_of_message(clicked: Clicked) -> str:
    door = clicked.door
    if not (message_id := door.platform.id_for_thumbs(clicked.event.message)):
        raise _not_yours()
    # The asker can be quicker than the hub is to note which message holds the answer.
    deadline = time.monotonic() + THUMBS_WAIT_SECONDS
    while not (thumbs := await door.messaging.conversations.thumbs_of(door.name, message_id)):
        if time.monotonic() > deadline:
            raise _not_yours()
        await asyncio.sleep(0.2)
    return thumbs


async def _own_conversation(clicked: Clicked, thread_id: str) -> Conversation | None:
    conversation = await clicked.door.messaging.conversations.get(thread_id)
    if conversation is None or conversation.person_id != clicked.person.id:
        return None
    return conversation if conversation.owner.account_id == clicked.user.id else None


async def _own_turn(clicked: Clicked, thread_id: str, turn_id: str) -> tuple[Conversation, Turn]:
    if conversation := await _own_conversation(clicked, thread_id):
        with suppress(NotFound):
            if turn := await clicked.door.messaging.finished_turn(conversation.owner, turn_id):
                return conversation, turn
    raise _not_yours()


def _as_in(clicked: Clicked, conversation: Conversation) -> Asker:
    """A thread that was begun in an open channel never gets the user's rights."""
    channel = load_address(conversation.address)[1].channel
    return as_anyone(clicked.user, clicked.door.name, channel) if conversation.is_open else clicked.user


def _not_yours() -> Refusal:
    return Refusal(_("That button is for someone else, or its conversation is gone. Nothing was done."))

"""A known user's message: a command, or a question for the assistant."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import TrunklineError, Unavailable
from trunkline.core.events import Notice
from trunkline.core.text import plain
from trunkline.core.translation import _, translated
from trunkline.doors.messaging.answers import follow
from trunkline.doors.messaging.attachments import download
from trunkline.doors.messaging.channels import is_open, only_for_members
from trunkline.doors.messaging.context import address_of
from trunkline.doors.messaging.events import IncomingMessage
from trunkline.doors.messaging.exchange import Exchange, Refusal
from trunkline.doors.messaging.replies import Reply
from trunkline.hub.messaging.conversations import as_anyone
from trunkline.hub.turns.live import TurnStream

RECEIPT_SECONDS = 10.0

Asked = Exchange[IncomingMessage]


@contextmanager
def refusals_in_words() -> Iterator[None]:
    """Tell the hub's refusals from the platform's, which are tried again."""
    try:
        yield
    except Unavailable:
        raise
    except TrunklineError as error:
        raise Refusal(plain(translated(str(error)))) from None


async def handle_message(asked: Asked) -> None:
    message = asked.event
    words = " ".join(message.text.casefold().split()).rstrip(".!")
    command = None if message.attachments else _COMMANDS.get(words)
    await (command or _ask)(asked)


async def _ask(asked: Asked) -> None:
    door = asked.door
    message = asked.event
    conversations = door.messaging.conversations
    user = _as_anyone(asked) if await is_open(door, message.place) else asked.user
    # An earlier attempt may have begun the turn, even before the channel was opened or closed.
    for asker in (asked.user, _as_anyone(asked)) if asked.attempt > 1 else ():
        if stream := await door.messaging.turn_begun_by(asker, asked.key):
            if conversation := await conversations.get(stream.thread_id):
                await follow(door, asker, conversation, stream)
            return
    files = await download(door.platform, message.attachments, asked.attempt)
    text = message.text if message.text.strip() else "See the attached file."
    with refusals_in_words():
        known = await conversations.find(user, _place_key(asked))
        address = address_of(message.user, message.place)
        conversation = known or await conversations.start(
            user, _place_key(asked), door.name, asked.person.id, address
        )
        stream = await door.hub.submit(
            text, thread_id=conversation.thread_id, user=user, files=files, idempotency_key=asked.key
        )
    if not stream.thread_id:
        await _tell_receipt(asked, stream)
        return
    await follow(door, user, conversation, stream)


async def _tell_receipt(asked: Asked, stream: TurnStream) -> None:
    """The user has typed a decision on someone else's action, and may not read its turn."""
    try:
        async with asyncio.timeout(RECEIPT_SECONDS):
            text = (await stream.result()).reply
    except TimeoutError:
        text = _("Your decision is being passed on.")
    await asked.tell(text)


def _as_anyone(asked: Asked) -> Asker:
    return as_anyone(asked.user, asked.door.name, asked.event.place.channel)


def _place_key(asked: Asked) -> str:
    """The person is part of it, so that two of them who share an account never get each other's replies."""
    place = asked.event.place
    return "\n".join([asked.door.name, asked.person.id, place.channel, place.thread])


async def _help(asked: Asked) -> None:
    lines = [
        _("Ask me anything. In a channel, mention me."),
        _("`new` starts afresh, `stop` stops my work, and `unlink` disconnects your account."),
        _("With `open channel`, an admin has me answer there in public. `close channel` ends that."),
    ]
    await asked.tell("\n".join(lines))


async def _start_afresh(asked: Asked) -> None:
    for user in (asked.user, _as_anyone(asked)):
        await asked.door.messaging.conversations.leave(user, _place_key(asked))
    await asked.tell(_("Your next message starts a new conversation."))


async def _stop(asked: Asked) -> None:
    """A turn that is stopped says so itself."""
    door = asked.door
    stopped = 0
    with refusals_in_words():
        for user in (asked.user, _as_anyone(asked)):
            if conversation := await door.messaging.conversations.find(user, _place_key(asked)):
                stopped += await door.hub.stop(user, conversation.thread_id)
    if not stopped:
        await asked.tell(_("Nothing of yours is running here."))


async def _unlink(asked: Asked) -> None:
    with refusals_in_words():
        await asked.door.messaging.links.unlink(asked.user, asked.door.name, asked.person.id)
    await asked.tell(_("Your account is unlinked. To ask again, you will have to sign in."))


async def _open_channel(asked: Asked) -> None:
    place = asked.event.place
    if asked.user.role != ADMIN:
        raise Refusal(_("Only an admin can do that."))
    if place.is_direct or await asked.door.platform.has_outsiders(place):
        raise Refusal(only_for_members())
    with refusals_in_words():
        await asked.door.messaging.open_channels.open(asked.user, asked.door.name, place.channel, place.name)
    await _announce(asked, _("I now answer here in public, using only what everyone may see."))


async def _close_channel(asked: Asked) -> None:
    with refusals_in_words():
        await asked.door.messaging.open_channels.close(asked.user, asked.door.name, asked.event.place.channel)
    await _announce(asked, _("I now answer each of you here privately."))


async def _announce(asked: Asked, text: str) -> None:
    await asked.respond(Reply(notices=[Notice("outcome", text)]), asked.event.place)


_COMMANDS = {
    "": _help,
    "help": _help,
    "new": _start_afresh,
    "stop": _stop,
    "unlink": _unlink,
    "open channel": _open_channel,
    "close channel": _close_channel,
}

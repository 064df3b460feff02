"""Whether a channel is answered in public."""

from trunkline.core.events import Notice
from trunkline.core.requests import new_id
from trunkline.core.translation import _
from trunkline.doors.messaging.context import DoorContext, load_address
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.notes import add_note
from trunkline.doors.messaging.replies import Reply
from trunkline.hub.messaging.conversations import Conversation


async def is_open(door: DoorContext, place: Place) -> bool:
    """Ask the platform each time, and close a channel that outsiders have joined."""
    channels = door.messaging.open_channels
    tenant = door.platform.tenant
    if place.is_direct or not await channels.has(tenant, door.name, place.channel):
        return False
    if not await door.platform.has_outsiders(place):
        return True
    if await channels.close_for_outsiders(tenant, door.name, place.channel):
        text = " ".join([only_for_members(), _("I now answer each of you here privately.")])
        await add_note(door, new_id(), place, Reply(notices=[Notice("outcome", text)]))
    return False


async def answers_in_public(door: DoorContext, conversation: Conversation) -> bool:
    """The channel may have been closed since the question was asked."""
    return conversation.is_open and await is_open(door, load_address(conversation.address)[1])


def only_for_members() -> str:
    return _("Only a channel with no guests or people from other organisations can be open.")

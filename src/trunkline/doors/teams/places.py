"""How a place and a message are named in Teams."""

from trunkline.core.events import Json
from trunkline.doors.messaging.events import Place, PlatformUser
from trunkline.doors.teams.connector import Conversation

THREAD_MARK = ";messageid="


def conversation_at(place: Place) -> Conversation:
    thread = THREAD_MARK + place.thread if place.thread else ""
    return Conversation(place.details["service_url"], place.channel + thread)


def member_id(user: PlatformUser, place: Place | None) -> str:
    """Return Teams' own id for a user who was seen in the place, or else their Entra id."""
    members: dict[str, str] = place.details.get("members", {}) if place else {}
    return members.get(user.id, user.id)


def message_ref(conversation: Conversation, message_id: str, is_targeted: bool = False) -> Json:
    """It names its conversation, since a message for one person may have gone to their personal chat."""
    return {
        "service_url": conversation.service_url,
        "conversation": conversation.id,
        "id": message_id,
        "targeted": is_targeted,
    }


def conversation_of(message: Json) -> Conversation:
    return Conversation(message["service_url"], message["conversation"])

"""Teams' activities as the events of a messaging door."""

import mimetypes
import re
from typing import Any

from microsoft_teams.api.activities.invoke.adaptive_card.action import AdaptiveCardInvokeActivity
from microsoft_teams.api.activities.invoke.message.submit_action import MessageSubmitActionInvokeActivity
from microsoft_teams.api.activities.message.message import MessageActivity
from microsoft_teams.api.models import ActivityBase
from microsoft_teams.api.models.attachment.attachment import Attachment as TeamsAttachment
from microsoft_teams.api.models.entity.client_info_entity import ClientInfoEntity

from trunkline.core.errors import BadInput
from trunkline.doors.messaging.events import Attachment, Click, IncomingMessage, Place, PlatformUser
from trunkline.doors.teams.connector import Conversation
from trunkline.doors.teams.markup import written_text
from trunkline.doors.teams.places import THREAD_MARK, message_ref
from trunkline.net.bodies import parse_json

_FILE_TYPE = "application/vnd.microsoft.teams.file.download.info"
_ATTACHMENT_TAG = re.compile(r'<attachment id="([^"<>]*)"')
_IMAGE_PATH = r"(/[\w-]+)*/v3/attachments/[\w-]+/views/\w+"


def incoming_message(activity: MessageActivity, service_url: str) -> IncomingMessage | None:
    """Return None for talk in a group that is not meant for the bot."""
    place = place_of(activity, service_url)
    if not (place.is_direct or activity.is_recipient_mentioned()):
        return None
    attachments = [*filter(None, (_attachment(item, service_url) for item in activity.attachments or []))]
    if not place.is_direct and _shows_withheld_file(activity):
        attachments.append(Attachment("file", "application/octet-stream", "", details={"is_withheld": True}))
    text = written_text(activity)
    return IncomingMessage(activity.id, user_of(activity), place, text, attachments, **client_of(activity))


def click(activity: AdaptiveCardInvokeActivity, service_url: str) -> Click:
    data = activity.value.action.data
    value = data.get("value")
    text = data.get("text", "")
    if not (isinstance(value, str) and isinstance(text, str)):
        raise BadInput("The action does not come from one of the hub's cards.")
    conversation = Conversation(service_url, activity.conversation.id)
    message = message_ref(conversation, activity.reply_to_id or "", bool(data.get("targeted")))
    place = place_of(activity, service_url)
    return Click(activity.id, user_of(activity), place, value, message, text, **client_of(activity))


def thumb(activity: MessageSubmitActionInvokeActivity, service_url: str) -> Click:
    """Teams asks for a comment itself, and sends it as JSON within a string."""
    given = activity.value.action_value
    form = parse_json(given.feedback.encode() or b"{}")
    text = (form.get("feedbackText") or "") if isinstance(form, dict) else None
    if not isinstance(text, str):
        raise BadInput("The feedback does not come from Teams' own form.")
    value = "up" if given.reaction == "like" else "down"
    message = message_ref(Conversation(service_url, activity.conversation.id), activity.reply_to_id or "")
    place = place_of(activity, service_url)
    return Click(activity.id, user_of(activity), place, value, message, text, **client_of(activity))


def user_of(activity: ActivityBase) -> PlatformUser:
    """An anonymous user has no directory, and is known only by the id that Teams gives them."""
    sender = activity.from_
    if not sender.aad_object_id:
        return PlatformUser("", sender.id)
    tenant = activity.channel_data.tenant if activity.channel_data else None
    directory_id = sender.tenant_id or activity.conversation.tenant_id or (tenant.id if tenant else None)
    return PlatformUser((directory_id or "").lower(), sender.aad_object_id.lower())


def place_of(activity: ActivityBase, service_url: str) -> Place:
    channel_id, _, thread = activity.conversation.id.partition(THREAD_MARK)
    data = activity.channel_data
    channel = data.channel if data else None
    return Place(
        channel_id,
        is_direct=activity.conversation.conversation_type == "personal",
        thread=thread,
        name=(channel.name if channel else None) or activity.conversation.name or "",
        details={
            "service_url": service_url,
            "members": {user_of(activity).id: activity.from_.id},
            "is_shared": bool((channel and channel.type == "shared") or (data and data.meeting)),
        },
    )


def client_of(activity: ActivityBase) -> dict[str, Any]:
    """Return the user's locale and time zone."""
    clients = (entity for entity in activity.entities or [] if isinstance(entity, ClientInfoEntity))
    client = next(clients, ClientInfoEntity())
    timezone = (activity.model_extra or {}).get("localTimezone") or client.timezone
    return {"locale": activity.locale or client.locale, "timezone": timezone}


def _attachment(item: TeamsAttachment, service_url: str) -> Attachment | None:
    media_type = item.content_type or ""
    if media_type == _FILE_TYPE:
        name = item.name or "file"
        url = item.content.get("downloadUrl") if isinstance(item.content, dict) else None
        return Attachment(name, mimetypes.guess_type(name)[0] or "application/octet-stream", str(url or ""))
    if media_type.startswith("image/") and item.content_url:
        details = {"needs_token": _is_pasted_image(item.content_url, service_url)}
        return Attachment(item.name or "image", media_type, item.content_url, details=details)
    return None


def _shows_withheld_file(activity: MessageActivity) -> bool:
    """Teams may leave a reference to a file, or only its tag. A card and a quote have such tags too."""
    items = activity.attachments or []
    if any(item.content_type == "reference" for item in items):
        return True
    copies = [str(item.content) for item in items if item.content_type == "text/html"]
    tags = set(_ATTACHMENT_TAG.findall(" ".join([activity.text, *copies])))
    tags -= {entity.quoted_reply.message_id for entity in activity.get_quoted_messages()}
    return len(tags) > sum(
        not (item.content_type or "").startswith(("text/html", "image/")) for item in items
    )


def _is_pasted_image(url: str, service_url: str) -> bool:
    """The path counts too, since at any other the bot's token could fetch what the user may not see."""
    host = service_url.split("/", 3)[:3]
    return bool(re.fullmatch(re.escape("/".join(host)) + _IMAGE_PATH, url, re.ASCII))

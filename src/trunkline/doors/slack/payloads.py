"""Reading what Slack sends. Both transports carry the same payloads."""

import asyncio
from contextlib import suppress

from trunkline.core.errors import TrunklineError
from trunkline.core.events import Json
from trunkline.doors.messaging.events import (
    Attachment,
    Click,
    IncomingMessage,
    Place,
    PlatformEvent,
    PlatformUser,
)
from trunkline.doors.slack.api import Installation, SlackApi
from trunkline.doors.slack.directory import Directory
from trunkline.doors.slack.markup import as_written, mentioned_users, without_mention
from trunkline.doors.slack.messages import TEXT_BOX, thread_of

# Slack wants its acknowledgement within three seconds.
LOOKUP_SECONDS = 1.0
MAX_NAMES = 10

_WRITTEN_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")
_SLACKBOT = "USLACKBOT"


class PayloadReader:
    def __init__(self, api: SlackApi, directory: Directory) -> None:
        self._api = api
        self._directory = directory

    async def read(self, payload: Json) -> PlatformEvent | None:
        """Return None for whatever is not addressed to the hub by a person."""
        match payload:
            case {"type": "event_callback", "event": {"type": "message" | "app_mention", "user": str()}}:
                return await self._message(payload, await self._api.installation())
            case {"type": "block_actions", "actions": [{"value": str()} as action, *_]}:
                return self._click(payload, action, await self._api.installation())
        return None

    async def _message(self, payload: Json, home: Installation) -> IncomingMessage | None:
        event = payload["event"]
        is_by_a_bot = event.get("bot_id") or event["user"] in (home.bot_user_id, _SLACKBOT)
        if is_by_a_bot or event.get("edited") or event.get("subtype") not in _WRITTEN_BY_A_PERSON:
            return None
        text = event.get("text") or ""
        is_mention = event["type"] == "app_mention" or home.bot_user_id in mentioned_users(text)
        is_direct = event.get("channel_type") == "im" or _is_direct(event["channel"])
        if not (is_direct or is_mention):
            return None
        thread = event.get("thread_ts") or ("" if is_direct else event["ts"])
        details = {"asker": event["user"], "has_replies": bool(event.get("thread_ts"))}
        place = Place(event["channel"], is_direct, thread, details=details)
        team = event.get("user_team") or event.get("team") or payload.get("team_id")
        return IncomingMessage(
            # A mention can arrive both as `message` and as `app_mention`, with one `ts`.
            id=event["ts"],
            user=_user(event["user"], team, home),
            place=place,
            text=await self._as_written(without_mention(text, home.bot_user_id)),
            attachments=[_attachment(file) for file in event.get("files") or ()],
        )

    def _click(self, payload: Json, action: Json, home: Installation) -> Click:
        user = _user(payload["user"]["id"], payload["user"].get("team_id"), home)
        container, clicked = payload.get("container") or {}, payload.get("message") or {}
        channel = container.get("channel_id") or payload["channel"]["id"]
        ts = container.get("message_ts") or clicked.get("ts")
        shown_in = container.get("thread_ts") or clicked.get("thread_ts")
        is_direct = _is_direct(channel)
        thread = shown_in or ("" if is_direct else thread_of(action.get("action_id", "")))
        place = Place(channel, is_direct, thread, details={"asker": user.id, "has_replies": bool(shown_in)})
        if container.get("is_ephemeral") or not ts:
            message = {"response_url": payload.get("response_url")}
        else:
            message = {"channel": channel, "ts": ts}
        return Click(
            id=f"{user.id}:{ts}:{action['value']}:{action.get('action_ts') or payload.get('trigger_id')}",
            user=user,
            place=place,
            value=action["value"],
            message=message,
            text=_typed(payload),
        )

    async def _as_written(self, text: str) -> str:
        names: dict[str, str] = {}
        with suppress(TimeoutError, TrunklineError):
            async with asyncio.timeout(LOOKUP_SECONDS):
                for user_id in mentioned_users(text)[:MAX_NAMES]:
                    if name := await self._directory.name_of(user_id):
                        names[user_id] = name
        return as_written(text, names)


def _is_direct(channel: str) -> bool:
    return channel.startswith("D")


def _user(user_id: str, team: str | None, home: Installation) -> PlatformUser:
    """On Enterprise Grid, events name any of a user's workspaces, so only the profile can decide."""
    return PlatformUser(home.team_id if home.enterprise_id or not team else team, user_id)


def _attachment(file: Json) -> Attachment:
    return Attachment(
        name=file.get("name") or file.get("title") or file["id"],
        media_type=file.get("mimetype") or "application/octet-stream",
        url=file.get("url_private_download") or file.get("url_private") or "",
        size=file.get("size"),
        details={"id": file.get("id")},
    )


def _typed(payload: Json) -> str:
    blocks = (payload.get("state") or {}).get("values", {}).values()
    return "".join(block[TEXT_BOX].get("value") or "" for block in blocks if TEXT_BOX in block)

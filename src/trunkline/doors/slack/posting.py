"""Putting a message in its place, for everyone there or for one person."""

from trunkline.core.events import Json
from trunkline.doors.messaging.events import Place
from trunkline.doors.slack.api import SlackApi, SlackRefusal

INERT = {"parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}
"""The arguments that keep Slack from finding mentions in a text, and from fetching its links."""

_OUT_OF_REACH = ("user_not_in_channel", "not_in_channel", "channel_not_found", "is_archived")


class Poster:
    def __init__(self, api: SlackApi) -> None:
        self._api = api

    async def direct_place(self, user_id: str) -> Place:
        opened = await self._api.call("conversations.open", users=user_id)
        return Place(opened["channel"]["id"], is_direct=True)

    async def post(self, place: Place, content: Json) -> Json | None:
        """Return what names the message, unless it is ephemeral."""
        if place.only_for and not place.is_direct:
            try:
                await self._post_ephemeral(place, place.only_for.id, content)
                return None
            except SlackRefusal as refusal:
                if refusal.code not in _OUT_OF_REACH:
                    raise
            place = await self.direct_place(place.only_for.id)
        thread = place.thread or None
        posted = await self._api.call(
            "chat.postMessage", channel=place.channel, thread_ts=thread, **content, **INERT
        )
        return {"channel": posted.get("channel", place.channel), "ts": posted["ts"]}

    async def edit(self, message: Json, content: Json) -> None:
        await self._api.call("chat.update", channel=message["channel"], ts=message["ts"], **content, **INERT)

    async def _post_ephemeral(self, place: Place, user_id: str, content: Json) -> None:
        # Slack would hide an ephemeral message in a thread that has no replies.
        thread = place.thread if place.details.get("has_replies") else None
        await self._api.call(
            "chat.postEphemeral", channel=place.channel, user=user_id, thread_ts=thread, **content, **INERT
        )

"""The state of one workspace. Its people and channels are sample data."""

import re
import time
from dataclasses import dataclass, field
from itertools import count

from . import blocks as block_kit
from .blocks import Json

TEAM = "T0HOME"
BOT = "U0BOT"
BOT_TOKEN = "xoxb-stand-in"
APP_TOKEN = "xapp-stand-in"
SIGNING_SECRET = "stand-in-signing-secret"


@dataclass
class Channel:
    id: str
    kind: str
    """What its scopes begin with: channels, groups, im or mpim."""
    members: set[str]
    facts: Json = field(default_factory=dict)


@dataclass
class File:
    id: str
    name: str
    length: int
    content: bytes | None = None
    is_shared: bool = False


@dataclass
class Message:
    """A message of the app's."""

    channel: str
    ts: str
    thread_ts: str | None = None
    only_for: str | None = None
    """The one user who sees an ephemeral message."""
    fallback: str = ""
    blocks: list[Json] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    may_unfurl: bool = False
    stream_mode: str | None = None
    """While it streams: whether it began with `chunks` or `markdown_text`."""
    streamed: str = ""
    tasks: dict[str, Json] = field(default_factory=dict)
    is_deleted: bool = False
    pings: list[str] = field(default_factory=list)
    """Those of every version of the message."""
    loads: list[str] = field(default_factory=list)
    """The links that any version had Slack fetch, for an image or a preview."""

    @property
    def text(self) -> str:
        return block_kit.text_of(self.blocks) if self.blocks else block_kit.unescaped(self.fallback)

    @property
    def buttons(self) -> dict[str, Json]:
        found = (node for node in block_kit.nodes(self.blocks) if node.get("type") == "button")
        return {button["text"]["text"]: button for button in found}

    def note_effects(self) -> None:
        titles = [{"text": f"{task['title']} {task.get('details', '')}"} for task in self.tasks.values()]
        self.pings += block_kit.pings(self.fallback, [*self.blocks, *titles])
        for node in block_kit.nodes(self.blocks):
            if node.get("type") == "image":
                self.loads.append(node["image_url"])
            elif node.get("type") == "markdown":
                self.loads += re.findall(r"!\[[^\]]*\]\((\S+)\)", node["text"])
        if self.may_unfurl:
            self.loads += block_kit.links([self.fallback, self.blocks])


class Workspace:
    def __init__(self) -> None:
        self.users: dict[str, Json] = {}
        self.channels: dict[str, Channel] = {}
        self.messages: dict[str, Message] = {}
        self.files: dict[str, File] = {}
        self.threads: set[str] = set()
        """The messages that have replies."""
        self.enterprise_id: str | None = None
        self._numbers = count(1)
        self.add_user("bot", is_bot=True)

    def next_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers):08}"

    def next_ts(self) -> str:
        return f"{int(time.time())}.{next(self._numbers):06}"

    def add_user(self, name: str, email: str | None = None, **facts: object) -> str:
        user_id = f"U0{name.upper()}"
        profile = {"display_name": name, "real_name": name.title()} | ({"email": email} if email else {})
        self.users[user_id] = {
            "id": user_id,
            "team_id": TEAM,
            "name": name,
            "real_name": name.title(),
            "deleted": False,
            "is_bot": False,
            "is_restricted": False,
            "is_ultra_restricted": False,
            "is_email_confirmed": True,
            "tz": "Europe/London",
            "locale": "en-US",
            "profile": profile,
        } | facts
        return user_id

    def add_channel(self, *members: str, kind: str = "channels", **facts: object) -> str:
        channel = Channel(self.next_id("C"), kind, {BOT, *members}, facts)
        self.channels[channel.id] = channel
        return channel.id

    def direct(self, user: str) -> str:
        """Return the id of the user's direct messages with the app."""
        channel_id = f"D{user[1:]}"
        self.channels.setdefault(channel_id, Channel(channel_id, "im", {BOT, user}, {"user": user}))
        return channel_id

    def seen_by(self, user: str, channel: str | None = None) -> list[Message]:
        return [
            message
            for message in self.messages.values()
            if not message.is_deleted
            and message.only_for in (None, user)
            and user in self.channels[message.channel].members
            and channel in (None, message.channel)
        ]

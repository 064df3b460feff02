"""The people, chats and messages of a directory."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape
from itertools import count
from typing import Any
from uuid import uuid4

import nh3
from markdown_it import MarkdownIt

Json = dict[str, Any]

CLIENT_ID = "11111111-1111-4111-8111-111111111111"
CLIENT_SECRET = "only~for~tests"
DIRECTORY_ID = "22222222-2222-4222-8222-222222222222"
BOT = {"id": f"28:{CLIENT_ID}", "name": "Trunkline"}
CARD_TYPE = "application/vnd.microsoft.card.adaptive"
CONSENT_TYPE = "application/vnd.microsoft.teams.card.file.consent"

_MARKDOWN = MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"])
_ids = count(1_800_000_000_000)


def new_id() -> str:
    return str(next(_ids))


@dataclass(eq=False)
class User:
    name: str
    role: str = "user"
    """`user`, `guest` or `anonymous`."""
    directory_id: str = DIRECTORY_ID
    has_app: bool = True
    object_id: str = field(default_factory=lambda: str(uuid4()))
    id: str = field(default_factory=lambda: f"29:{uuid4().hex}")

    @property
    def email(self) -> str:
        return f"{self.name}@example.com"

    @property
    def account(self) -> Json:
        """What an activity says of its sender."""
        known = {} if self.role == "anonymous" else {"aadObjectId": self.object_id}
        return {"id": self.id, "name": self.name} | known

    @property
    def profile(self) -> Json:
        principal = f"{self.name}_example.com#EXT#@example.net" if self.role == "guest" else self.email
        known = {} if self.role == "anonymous" else {"email": self.email, "userPrincipalName": principal}
        return self.account | known | {"tenantId": self.directory_id, "userRole": self.role}


@dataclass
class Stream:
    sequence: int = 0
    text: str = ""
    statuses: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)
    last_request: float = 0.0
    is_closed: bool = False
    is_canceled: bool = False


@dataclass(eq=False)
class Message:
    """Something that the bot has sent."""

    chat: "Chat"
    thread: str
    activity: Json
    only_for: User | None = None
    stream: Stream | None = None
    id: str = field(default_factory=new_id)

    @property
    def is_finished(self) -> bool:
        return self.activity["type"] == "message"

    @property
    def has_thumbs(self) -> bool:
        return self.is_finished and "feedbackLoop" in self.activity.get("channelData", {})

    @property
    def html(self) -> str:
        """Teams reads both Markdown and HTML in the text of a message."""
        return _MARKDOWN.render(self.activity.get("text", ""))

    @property
    def text(self) -> str:
        """All that a reader can see, in the text and on the card."""
        written = unescape(nh3.clean(self.html.replace("<br>", "\n"), tags=set())).strip()
        lines = ("".join(run["text"] for run in block["inlines"]) for block in self.elements("RichTextBlock"))
        return "\n".join(filter(None, [written, *lines]))

    @property
    def buttons(self) -> dict[str, Json]:
        return {each["title"]: each for each in self.elements("Action.") if "title" in each}

    def attachment(self, content_type: str) -> Json | None:
        attachments = self.activity.get("attachments", [])
        return next((each for each in attachments if each["contentType"] == content_type), None)

    def elements(self, kind: str = "") -> list[Json]:
        """The parts of its card whose type begins so."""
        return [each for each in objects_in(self.attachment(CARD_TYPE)) if each["type"].startswith(kind)]


@dataclass(eq=False)
class Chat:
    kind: str
    """`personal`, `groupChat` or `channel`."""
    id: str
    members: list[User]
    is_shared: bool = False
    messages: list[Message] = field(default_factory=list)
    sends: list[float] = field(default_factory=list)
    """When the bot has written here."""

    def seen_by(self, user: User) -> list[Message]:
        return [each for each in self.messages if each.only_for in (None, user)]


def objects_in(value: Any) -> Iterator[Json]:
    """Yield each object that has a type, at any depth."""
    if isinstance(value, dict):
        if "type" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)

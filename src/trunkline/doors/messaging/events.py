"""What a messaging platform tells the hub, once its door has verified it."""

from dataclasses import dataclass, field

from trunkline.core.events import Json


@dataclass(frozen=True, slots=True)
class PlatformUser:
    workspace: str
    """The user's own Slack workspace or Entra directory."""
    id: str


@dataclass(frozen=True, slots=True)
class Profile:
    """What the platform vouches for about a user."""

    name: str
    is_member: bool
    """Whether this is a full, active member of the door's own workspace: no guest, bot or outsider."""
    email: str | None = None
    """Only an address that the platform has verified."""
    directory_id: str | None = None
    object_id: str | None = None
    """With `directory_id`, Entra's name for the user."""
    locale: str | None = None
    timezone: str | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """Where a message was written, or where one goes."""

    channel: str
    """The id of the channel, group chat or direct conversation, with no thread in it."""
    is_direct: bool = False
    """Whether only one person and the hub are in it."""
    thread: str = ""
    """The thread that replies go to. It is empty at the top level of a direct conversation or group chat."""
    name: str = ""
    """The channel's name, for admins, if the event gives it."""
    only_for: PlatformUser | None = None
    """If set, nobody else may see the message. A door that cannot do that here sends it directly."""
    details: Json = field(default_factory=dict)
    """Whatever else the door needs to write there, such as a service URL."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that is still on the platform. It is fetched only for a known user."""

    name: str
    media_type: str
    url: str
    size: int | None = None
    details: Json = field(default_factory=dict)
    """Whatever else the door needs to fetch it."""


@dataclass(frozen=True, slots=True)
class IncomingMessage:
    id: str
    """The same each time that the platform sends this message, and for no other in the channel."""
    user: PlatformUser
    place: Place
    text: str
    """As plain text or Markdown, without the mention of the hub."""
    attachments: list[Attachment] = field(default_factory=list)
    locale: str | None = None
    timezone: str | None = None


@dataclass(frozen=True, slots=True)
class Click:
    id: str
    """The same each time that the platform sends this click. A second click has another."""
    user: PlatformUser
    place: Place
    value: str
    """The `value` of the button or text box, unchanged."""
    message: Json
    """Names the message that was clicked, for `Platform.update`."""
    text: str = ""
    """What the user typed, if it was a text box."""
    locale: str | None = None
    timezone: str | None = None


PlatformEvent = IncomingMessage | Click

"""What a messaging door implements."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import APIRouter

from trunkline.core.events import File, Json
from trunkline.doors.messaging.events import Attachment, Place, PlatformEvent, PlatformUser, Profile
from trunkline.doors.messaging.replies import Draft, Reply
from trunkline.hub.hub import Hub

Receive = Callable[[PlatformEvent], Awaitable[None]]


class StoppedByUser(Exception):
    """Raised by `show_draft` if the user has pressed the platform's own Stop button."""


class Platform(ABC):
    """Speaks one platform's protocol, and keeps nothing that must last.

    No method retries or waits for long. Each raises `RateLimited` with the platform's Retry-After,
    `Undeliverable` if trying again would not help, and any other `TrunklineError` to be tried again.
    """

    name: str
    """Its key under `doors`."""
    title: str
    """What people call it."""
    tenant: str
    max_characters: int
    """How much Markdown one message may hold."""
    draft_seconds: float = 1.0
    """The shortest time between two drafts of an answer."""
    part_seconds: float = 1.0
    """The pause between the parts of a long answer."""
    is_private_in_groups: bool = True
    """Whether a message in a group can be shown to one person alone."""

    def __init__(self, hub: Hub, receive: Receive) -> None:
        """The hub has not started yet.

        Args:
            receive: Stores a verified event, in one short write. Acknowledge the event only once this has
                returned. It drops repeats. If it raises, answer so that the platform sends the event again.
        """
        self.hub = hub
        self.receive = receive
        self.router = APIRouter(include_in_schema=False)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Hold what the door needs, such as a socket. It is entered after the hub has started."""
        yield

    @abstractmethod
    async def profile(self, user: PlatformUser, place: Place) -> Profile:
        """Look up a user who has written or clicked in this place."""

    @abstractmethod
    async def find_user(
        self, email: str | None, directory_id: str | None, object_id: str | None
    ) -> PlatformUser | None:
        """Find the full member who has this verified address or these Entra ids, to send them a notice."""

    @abstractmethod
    async def has_outsiders(self, place: Place) -> bool:
        """Find out whether anyone but the workspace's full members can read a channel now."""

    @abstractmethod
    async def direct_place(self, user: PlatformUser, seen_in: Place | None) -> Place:
        """Open the direct conversation with a user. `seen_in` is where they last wrote, if they have."""

    @abstractmethod
    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """Fetch a file. Raises `TooLarge` past the limit, and `BadInput` if it cannot be had."""

    @abstractmethod
    async def post(self, place: Place, reply: Reply) -> Json | None:
        """Send a message. Return what names it for `update`, or None if it cannot be changed."""

    @abstractmethod
    async def update(self, place: Place, message: Json, reply: Reply) -> None:
        """Replace all of a message that `post`, `show_draft` or a `Click` has named.

        A draft may be one that a killed process left, long ago. If this raises `Undeliverable`, an answer is
        posted anew.
        """

    @abstractmethod
    async def upload(self, place: Place, file: File, link: str) -> None:
        """Send a file. If this raises `Undeliverable`, the user gets the signed link to it instead."""

    def id_for_thumbs(self, message: Json) -> str | None:
        """Identify a message, where thumbs carry no value. Their `Click` then has only `up` or `down`."""
        return None

    async def show_draft(self, place: Place, message: Json | None, draft: Draft) -> Json | None:
        """Show an answer that is being written. `update` ends it. Return None where no draft can be shown.

        `message` is None at first, and then what the last call returned. `update` gets the last one,
        or after a kill an earlier one. The first draft has no text. An error only skips this draft.
        """
        return None

    async def find_draft(self, place: Place, key: str, since: float) -> Json | None:
        """Look for a first draft that a killed process had posted and not yet stored."""
        return None

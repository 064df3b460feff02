"""A notification, and the interface of a way to bring one to a person."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.events import Json


@dataclass(frozen=True, slots=True)
class Notification:
    """It holds no conversation: no message, title, answer or argument."""

    id: str
    """It is the same in each attempt at one delivery."""
    type: str
    """Such as `approval.requested`."""
    tenant: str
    at: float
    title: str
    """One line of plain text, in the recipient's language."""
    text: str
    link: str
    data: Json
    """The same facts for a program, such as `approval_id`, `thread_id` and `agent`."""


class Channel(ABC):
    """Brings notifications to people. Each channel that reaches a person gets its own delivery."""

    name: str
    """Such as `slack`."""
    label: str
    """What the console calls its deliveries."""
    at_once: int = 4

    @abstractmethod
    def reaches(self, user: Asker) -> bool:
        """Say whether to try. This runs inside a transaction, so it must not wait for anything."""

    def carries(self, connection: Connection, thread_id: str) -> bool:
        """Say whether the thread's replies go out this way. If so, no channel tells its asker of one."""
        return False

    @abstractmethod
    async def send(self, user: Asker, notification: Notification) -> None:
        """Return if it is sent, or if the user has no account there. Raise as a `Sender` does.

        The user is enabled and the notification still true. `_()` speaks the user's language.
        """

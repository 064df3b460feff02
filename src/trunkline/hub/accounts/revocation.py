"""Revoking the tokens of a linked account at its provider, once it is unlinked or its user is removed."""

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.hub.outbox import Message, Outbox, Sender, Undeliverable
from trunkline.identity.links import AccountLinks
from trunkline.net.http import origin_of


class Revocations(Sender):
    kind = "revocation"
    label = "Revoking a linked account"

    def __init__(self, links: AccountLinks, outbox: Outbox) -> None:
        self._links = links
        self._outbox = outbox

    def queue(self, connection: Connection, user: Asker, link: Json) -> None:
        """The message names no user, since it has to outlast their erasure."""
        self._outbox.add(connection, self.kind, user.tenant or "", link)

    async def send(self, message: Message) -> None:
        try:
            await self._links.revoke(message.payload)
        except Failed as error:
            if error.failure.retryable:
                raise
            raise Undeliverable(str(error)) from None

    def describe(self, payload: Json) -> str:
        return origin_of(payload["client"]["revocation_url"])

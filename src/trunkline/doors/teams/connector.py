"""Calls to the Bot Connector: the SDK's client, over the hub's own HTTP layer."""

import warnings
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

import httpx
import orjson
from microsoft_teams.api.activities.message.message import MessageActivityInput
from microsoft_teams.api.activities.typing import TypingActivityInput
from microsoft_teams.api.clients.conversation import ConversationClient
from microsoft_teams.api.clients.conversation.params import CreateConversationParams
from microsoft_teams.api.models.account import Account, ConversationAccount, TeamsChannelAccount
from microsoft_teams.common.experimental import ExperimentalWarning
from microsoft_teams.common.http import Client
from microsoft_teams.common.http.client import MiddlewareContext, MiddlewareNext

from trunkline.core.errors import Failed, RateLimited
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.hub.outbox import Undeliverable
from trunkline.net.http import Access, Credential, Http, Response, origin_of

BOT_PREFIX = "28:"
MAX_REPLY_BYTES = 2**20
MEMBERS_IN_A_PAGE = 500
ASSUMED_RETRY_SECONDS = 2.0
# A 401 is tried again since the admin may mend the secret. Microsoft asks for a retry after a 412.
_PASSING_STATUSES = (401, 408, 412)

# The SDK warns developers that targeted messages are a preview. The docs tell the admin.
warnings.filterwarnings("ignore", category=ExperimentalWarning)


class Refusal(Undeliverable):
    def __init__(self, status: int, code: str, reason: str) -> None:
        super().__init__(f"Teams refused it with HTTP {status} {code:.60}: {reason:.200}")
        self.reason = reason.lower()


@dataclass(frozen=True, slots=True)
class Conversation:
    service_url: str
    """Only ever one that Microsoft signed, or the cloud's own, since the bot's token goes there."""
    id: str


class Connector:
    def __init__(self, http: Http, credential: Credential, client_id: str) -> None:
        self._http = http
        self._credential = credential
        self._bot = Account(id=BOT_PREFIX + client_id)
        self._sdk_http = Client()
        self._sdk_http.use(self)
        self._client = lru_cache(maxsize=64)(self._new_client)

    def access(self, service_url: str) -> Access:
        return Access(origin_of(service_url), trusted=True, credential=self._credential)

    async def member(self, conversation: Conversation, member_id: str) -> TeamsChannelAccount:
        client = self._client(conversation.service_url)
        member: TeamsChannelAccount = await client.get_member_by_id(
            _in_path(conversation.id), _in_path(member_id)
        )
        return member

    async def members(self, conversation: Conversation) -> AsyncIterator[TeamsChannelAccount]:
        client = self._client(conversation.service_url)
        token = None
        while True:
            page = await client.get_paged_members(_in_path(conversation.id), MEMBERS_IN_A_PAGE, token)
            for member in page.members:
                yield member
            if not (token := page.continuation_token):
                return

    async def open_chat(self, service_url: str, directory_id: str, member_id: str) -> Conversation:
        """Find or begin the personal chat with a user."""
        params = CreateConversationParams(
            members=[Account(id=member_id)],
            tenant_id=directory_id,
            channel_data={"tenant": {"id": directory_id}},
        )
        return Conversation(service_url, (await self._client(service_url).create(params)).id)

    async def post(
        self,
        conversation: Conversation,
        activity: MessageActivityInput | TypingActivityInput,
        only_for: str | None = None,
    ) -> str:
        """Return the new message's id. It is empty for the later parts of a stream."""
        client = self._client(conversation.service_url)
        activity = activity.model_copy(update=self._envelope(conversation))
        if only_for is None:
            return (await client.create_activity(_in_path(conversation.id), activity)).id
        activity.recipient = Account(id=only_for, is_targeted=True)
        return (await client.create_targeted_activity(_in_path(conversation.id), activity)).id

    async def replace(
        self, conversation: Conversation, message_id: str, activity: MessageActivityInput, is_targeted: bool
    ) -> None:
        client = self._client(conversation.service_url)
        activity = activity.model_copy(update=self._envelope(conversation) | {"id": message_id})
        update = client.update_targeted_activity if is_targeted else client.update_activity
        await update(_in_path(conversation.id), _in_path(message_id), activity)

    async def delete(self, conversation: Conversation, message_id: str) -> None:
        """Remove a message, if Teams lets us."""
        client = self._client(conversation.service_url)
        with suppress(Refusal):
            await client.delete_activity(_in_path(conversation.id), _in_path(message_id))

    async def send(self, context: MiddlewareContext, next: MiddlewareNext) -> httpx.Response:
        """As the SDK's middleware, send its request in place of its own client, which sets no limits."""
        body = None if context.json is None else orjson.dumps(context.json)
        headers = {"Content-Type": "application/json"} if body else None
        access = self.access(context.url)
        url = f"{context.url}?{httpx.QueryParams(context.params)}" if context.params else context.url
        async with self._http.request(context.method, url, access, body=body, headers=headers) as reply:
            document = await _document(reply)
        if reply.status >= 300:
            raise _error(reply, document)
        return httpx.Response(reply.status, json={"id": ""} | document)

    def _new_client(self, service_url: str) -> ConversationClient:
        return ConversationClient(service_url, self._sdk_http)

    def _envelope(self, conversation: Conversation) -> Json:
        return {"from_": self._bot, "conversation": ConversationAccount(id=conversation.id)}


def _in_path(teams_id: str) -> str:
    """The SDK puts ids into its URLs as they are."""
    return quote(teams_id, safe=":@;=")


async def _document(reply: Response) -> Json:
    with suppress(orjson.JSONDecodeError):
        if isinstance(document := orjson.loads(await reply.read(MAX_REPLY_BYTES)), dict):
            return document
    return {}


def _error(reply: Response, document: Json) -> Exception:
    if reply.status == 429:
        return RateLimited("Teams asked to slow down", retry_after=reply.retry_after or ASSUMED_RETRY_SECONDS)
    if reply.status >= 500 or reply.status in _PASSING_STATUSES:
        return Failed(Failure("busy", f"Teams answered HTTP {reply.status}", True, reply.retry_after))
    error = document.get("error")
    details = error if isinstance(error, dict) else document
    return Refusal(reply.status, str(details.get("code", "")), str(details.get("message", "")))

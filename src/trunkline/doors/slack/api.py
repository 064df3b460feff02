"""Slack's Web API, with its errors as ours."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from trunkline.core.errors import RateLimited, Unavailable
from trunkline.core.events import Json
from trunkline.hub.door_settings import SlackSettings
from trunkline.hub.outbox import Undeliverable
from trunkline.net.http import KEEP_ALIVE_SECONDS, origin_of, proxy_for

CALL_SECONDS = 10
DEFAULT_RETRY_AFTER = 30

_PASSING_ERRORS = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"),
    *("edit_conflict", "streaming_state_conflict", "external_channel_migrating", "update_failed"),
    "fetch_members_failed",
    # An answer is kept until the operator has replaced the token.
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
}


class SlackRefusal(Undeliverable):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


@dataclass(frozen=True, slots=True)
class Installation:
    """Whose token this is."""

    team_id: str
    team_name: str
    bot_user_id: str
    enterprise_id: str | None
    scopes: set[str] | None
    """None if Slack did not say."""


class SlackApi:
    client: AsyncWebClient

    def __init__(self, settings: SlackSettings) -> None:
        self._settings = settings
        self._installation: Installation | None = None
        self._limited_until: dict[tuple[str, str], float] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        connector = aiohttp.TCPConnector(keepalive_timeout=KEEP_ALIVE_SECONDS)
        timeout = aiohttp.ClientTimeout(total=CALL_SECONDS)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
            token = self._settings.bot_token.get_secret_value()
            # The SDK's own retry could post a message twice.
            self.client = AsyncWebClient(token, self._settings.api_url, session=session, retry_handlers=[])
            # Left to itself, the SDK would ignore NO_PROXY.
            proxy = proxy_for(origin_of(self._settings.api_url))
            self.client.proxy = str(proxy) if proxy else None
            yield

    async def installation(self) -> Installation:
        if self._installation is None:
            found = await self._respond("auth.test", {})
            scopes = found.headers.get("x-oauth-scopes")
            self._installation = Installation(
                found["team_id"],
                found["team"] or found["team_id"],
                found["user_id"],
                found["enterprise_id"],
                None if scopes is None else set(scopes.replace(",", " ").split()),
            )
        return self._installation

    async def call(self, method: str, **arguments: Any) -> Json:
        """Call a method by its name in Slack's reference, such as `chat.postMessage`."""
        data = (await self._respond(method, arguments)).data
        assert isinstance(data, dict)
        return data

    async def _respond(self, method: str, arguments: Json) -> AsyncSlackResponse:
        # Posting is limited in each channel, and any other method in the whole workspace.
        limit = (method, arguments["channel"] if method == "chat.postMessage" else "")
        if (wait := self._limited_until.get(limit, 0) - time.monotonic()) > 0:
            raise _rate_limited(method, wait)
        self._limited_until.pop(limit, None)
        try:
            response: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except (aiohttp.ClientError, OSError) as error:
            # Some of aiohttp's errors quote the request, with its token.
            raise Unavailable(f"Slack could not be reached: {type(error).__name__}") from None
        except SlackApiError as error:
            failure = _translated(method, error.response)
            if isinstance(failure, RateLimited):
                self._limited_until[limit] = time.monotonic() + failure.retry_after
            raise failure from None
        return response


def _translated(method: str, response: object) -> Exception:
    if not isinstance(response, AsyncSlackResponse):
        return Unavailable(f"Slack's answer to {method} is not JSON")
    code = response.data.get("error") if isinstance(response.data, dict) else None
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        return _rate_limited(method, _retry_after(response.headers))
    if code is None or code in _PASSING_ERRORS or response.status_code >= 500:
        return Unavailable(f"Slack refused {method}: {code or f'HTTP {response.status_code}'}")
    return SlackRefusal(method, code)


def _retry_after(headers: Mapping[str, str]) -> float:
    seconds = headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else DEFAULT_RETRY_AFTER


def _rate_limited(method: str, seconds: float) -> RateLimited:
    return RateLimited(f"Slack limits the rate of {method}", retry_after=seconds)

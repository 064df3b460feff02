"""Socket Mode: the hub connects to Slack, and so needs no public address."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from trunkline.core.errors import RateLimited, TrunklineError
from trunkline.core.events import Json
from trunkline.doors.slack.api import CALL_SECONDS, SlackApi

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 60
STEADY_SECONDS = 30


class _Connection(SocketModeClient):
    """One connection. The SDK's own way to reconnect can try a spent URL for ever."""

    def __init__(self, api: SlackApi, app_token: str, url: str) -> None:
        super().__init__(app_token, web_client=api.client)
        self.proxy = api.client.proxy
        self.wss_uri = url
        self.ended = asyncio.Event()

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.ended.set()

    async def aclose(self) -> None:
        await self.close()  # type: ignore[no-untyped-call]


class SocketMode:
    def __init__(self, api: SlackApi, app_token: str, accept: Callable[[Json], Awaitable[None]]) -> None:
        self._api = api
        self._app_token = app_token
        self._accept = accept

    async def run(self) -> None:
        """Stay connected. Slack replaces a connection every few hours."""
        pause = 0.0
        while True:
            began, retry_after = time.monotonic(), 0.0
            try:
                await self._listen()
            except RateLimited as error:
                retry_after = error.retry_after
            except TrunklineError as error:
                log.error("Socket Mode is not connected. %s. Run `trunkline doctor`.", error)
            except TimeoutError:
                log.error("Socket Mode is not connected: its socket did not open in time.")
            except Exception:
                log.exception("Socket Mode failed")
            if time.monotonic() - began > STEADY_SECONDS:
                pause = 0.0
            await asyncio.sleep(max(pause, retry_after))
            pause = min(2 * pause + 1, LONGEST_PAUSE_SECONDS)

    async def _listen(self) -> None:
        opened = await self._api.call("apps.connections.open", app_token=self._app_token)
        async with aclosing(_Connection(self._api, self._app_token, opened["url"])) as connection:
            connection.socket_mode_request_listeners.append(self._on_envelope)
            async with asyncio.timeout(CALL_SECONDS):
                await connection.connect()  # type: ignore[no-untyped-call]
            log.info("Connected to Slack by Socket Mode")
            await connection.ended.wait()

    async def _on_envelope(self, connection: AsyncBaseSocketModeClient, envelope: SocketModeRequest) -> None:
        """If the payload cannot be stored, it is not acknowledged, and Slack sends it again."""
        await self._accept(envelope.payload)
        await connection.send_socket_mode_response(SocketModeResponse(envelope.envelope_id))

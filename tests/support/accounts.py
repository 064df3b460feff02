"""A served hub with accounts, and clients for its users."""

import ssl
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from tests.support.servers import free_port, serve_asgi
from trunkline import Failure, Hub
from trunkline.core.errors import Failed
from trunkline.doors.app import create_app

PASSWORD = "planted horse battery"
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading certificates would slow each client down


class Site:
    def __init__(self, hub, url, stack):
        self.hub, self.url, self._stack = hub, url, stack

    def client(self, token=None, **headers):
        """Nobody, or the bearer of a token. It keeps cookies, as a browser does."""
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.AsyncClient(
            base_url=self.url, headers=headers, timeout=60, verify=_NO_TLS, trust_env=False
        )
        return self.closing(client)

    def closing(self, client):
        """Have an HTTP client closed when the site stops."""
        self._stack.push_async_callback(client.aclose)
        return client

    async def user(self, email, tenant="default", role="user"):
        """A client with a new API key. It has the `key`, and the user as `asker`."""
        key = await self.hub.accounts.directory.issue_key(tenant, email, role)
        client = self.client(key)
        client.key, client.asker = key, await self.hub.accounts.by_bearer(key)
        return client

    def go_offline(self):
        """From now on the hub dials nothing, whatever URL a generated request gives it."""

        async def refuse(*_):
            raise Failed(Failure("unreachable", "it could not be reached"))

        self.hub.services.http._send = refuse

    async def browser(self, user, password=PASSWORD):
        """Give a `user` a password. Returns a client that is signed in by cookie."""
        link, browser = await self.hub.accounts.invite(user.asker, user.asker.id), self.client()
        reply = await browser.post("/api/setup", json={"token": link.partition("#")[2], "password": password})
        reply.raise_for_status()
        return browser


@asynccontextmanager
async def served(config=None, port=None, **options):
    """`config` is a file, or its content. `options` go to `Hub`."""
    port = port or free_port()
    if config is None or isinstance(config, dict):
        config = {"routing": {"embeddings": "none"}, **(config or {})}
    hub = Hub(config, **options)
    hub.public_url = hub.config.public_url or f"http://127.0.0.1:{port}"
    async with hub, serve_asgi(create_app(hub), port) as url, AsyncExitStack() as stack:
        yield Site(hub, url, stack)

"""Asking as the embedded chat's frame does, with a JWT of the app around it. No browser takes part."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web
from aiohttp.test_utils import TestServer
from joserfc import jwt
from joserfc.jwk import ECKey

from rig import hubs
from rig.chat import TURN_LIMIT, Turn, post, timed_turn

NO_LIMITS = {"turns_per_minute": dict.fromkeys(("key", "user", "tenant"), 0)}


@asynccontextmanager
async def launch(spec: hubs.Spec, mocks_url: str, agent_urls: Sequence[str]) -> AsyncIterator[hubs.Hub]:
    key = ECKey.generate_key("P-256", auto_kid=True)

    async def keys(_: web.Request) -> web.Response:
        return web.json_response({"keys": [key.as_dict(private=False)]})

    app = web.Application()
    app.router.add_get("/keys", keys)
    async with TestServer(app) as server:
        origin = f"http://127.0.0.1:{server.port}"
        config = {
            "auth": {"issuers": [{"issuer": origin, "audience": "hub", "jwks_url": f"{origin}/keys"}]},
            "doors": {"embed": {"origins": [origin]}},
            "limits": NO_LIMITS,
        }
        claims = {"iss": origin, "aud": "hub", "sub": "sample", "exp": int(time.time()) + 3600}
        token = jwt.encode({"alg": "ES256", "kid": key.kid}, claims, key)
        headers = {"Authorization": f"Bearer {token}", "Trunkline-Embedded": "true"}

        async def ask(
            message: str, thread_id: str | None = None, *, stream: bool = True, limit: float = TURN_LIMIT
        ) -> Turn:
            """The page always streams, whatever `stream` says."""
            body = {"message": message, "thread_id": thread_id}
            event, data = "nothing", {}
            async with timed_turn(limit) as turn:
                async for event, data in post(hub.http, "/web/chat", body, headers):
                    if event == "html":
                        turn.hear(data["finished"] + data["open"])
                if event != "done":
                    raise ValueError(f"stream ended on {event}: {data}")
                turn.thread_id, turn.reply = data["thread_id"], data["reply"]
            return turn

        async with hubs.launch(replace(spec, config=spec.config | config), mocks_url, agent_urls) as hub:
            yield replace(hub, ask=ask)

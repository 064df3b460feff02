"""A company's own app, which signs its users' tokens and puts the chat into its page."""

import time
from contextlib import asynccontextmanager

from aiohttp import web
from joserfc import jwt
from joserfc.jwk import ECKey

from tests.support.servers import serve_routes


class App:
    """It serves `html` at any path, under a strict policy for styles, and `scripts` by their names."""

    def __init__(self):
        self.html, self.scripts = "", {}
        self._key = ECKey.generate_key("P-256", auto_kid=True)

    def token(self, name, seconds=600, **claims):
        claims |= {"iss": self.url, "aud": "hub", "sub": name, "email": f"{name}@a.example"}
        header = {"alg": "ES256", "kid": self._key.kid}
        return jwt.encode(header, claims | {"exp": int(time.time()) + seconds}, self._key)

    @property
    def other_site(self):
        """Its address under a name that makes a hub at 127.0.0.1 a third party to browsers."""
        return self.url.replace("127.0.0.1", "localhost")

    @property
    def config(self):
        issuer = {"issuer": self.url, "audience": "hub", "jwks_url": f"{self.url}/keys"}
        return {
            "auth": {"issuers": [issuer | {"claims": {"role": "role"}}]},
            "doors": {"embed": {"origins": [self.url, self.other_site]}},
        }

    async def respond(self, request):
        if request.path == "/keys":
            return web.json_response({"keys": [self._key.as_dict(private=False)]})
        if script := self.scripts.get(request.path):
            return web.Response(text=script, content_type="text/javascript")
        head = '<!doctype html><meta name="viewport" content="width=device-width"><title>App</title>'
        policy = {"Content-Security-Policy": "style-src 'self'"}
        return web.Response(text=head + self.html, content_type="text/html", headers=policy)


@asynccontextmanager
async def company_app():
    app = App()
    async with serve_routes(web.get("/{path:.*}", app.respond)) as app.url:
        yield app

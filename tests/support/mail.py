"""A real SMTP server and a webhook's receiver, on loopback."""

import asyncio
import re
import ssl
from base64 import b64encode
from contextlib import asynccontextmanager
from email import message_from_bytes, policy

import trustme
from aiohttp import web
from aiosmtpd.smtp import SMTP, AuthResult
from standardwebhooks import Webhook

from tests.support.servers import serve_routes, until

SECRET = "whsec_" + b64encode(b"a key that only the tests ever use").decode()
SENDER = "Assistant <assistant@example.com>"


class MailServer:
    """Its `refusals` answer the next messages, each with one reply."""

    def __init__(self, scheme="smtp", tls=None, password=None):
        self.messages, self.refused, self.refusals, self.logins = [], [], [], []
        self.unknown = set()
        self._scheme, self._tls, self._password = scheme, tls, password

    @asynccontextmanager
    async def serving(self, port=0):
        implicit = self._tls if self._scheme == "smtps" else None
        options = {"tls_context": None if implicit else self._tls, "auth_require_tls": False}
        options |= {"hostname": "localhost", "authenticator": self._log_in}
        server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(self, **options), "127.0.0.1", port, ssl=implicit
        )
        self.port = server.sockets[0].getsockname()[1]
        try:
            yield self
        finally:
            server.close()

    def settings(self, login=""):
        return {"url": f"{self._scheme}://{login}127.0.0.1:{self.port}", "sender": SENDER}

    def _log_in(self, server, session, envelope, mechanism, given):
        self.logins.append((given.password.decode(), bool(server.transport.get_extra_info("sslcontext"))))
        return AuthResult(success=given.password.decode() == self._password, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 <b>No</b> such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        message.recipients = envelope.rcpt_tos
        (self.refused if self.refusals else self.messages).append(message)
        return self.refusals.pop(0) if self.refusals else "250 OK"

    def to(self, address):
        return [message for message in self.messages if message.recipients == [address]]

    async def wait_for(self, address, subject=""):
        return (await until(lambda: [it for it in self.to(address) if subject in it["Subject"]], 60))[-1]


def link_in(message):
    return re.search(r"http\S+", message.get_content())[0]


def certified(folder):
    """A server's TLS context, and the file of the authority that vouches for it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(file := folder / "ca.pem")
    return context, str(file)


class Receiver:
    """Takes only what the reference library verifies. Its `statuses` answer the next requests."""

    def __init__(self):
        self.events, self.ids, self.statuses, self.paths = [], [], [], []

    @asynccontextmanager
    async def serving(self):
        async with serve_routes(web.post("/{path}", self._take)) as url:
            self.settings = {"url": f"{url}/hook", "secret": SECRET}
            yield self

    async def _take(self, request):
        event = Webhook(SECRET).verify(await request.read(), dict(request.headers))
        self.ids.append(request.headers["webhook-id"])
        self.paths.append(request.path)
        if self.statuses:
            return web.Response(status=self.statuses.pop(0), headers={"Location": "/elsewhere"})
        self.events.append(event)
        return web.Response(status=204)

    def of_type(self, type):
        return [event["data"] for event in self.events if event["type"] == type]

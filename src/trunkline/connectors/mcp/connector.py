"""Recognising an MCP server, and reading what it offers."""

import asyncio
import re
from dataclasses import replace

from yarl import URL

from trunkline.a2a.client.fetch import Fetched
from trunkline.connectors.base import AgentReport, Link, UrlConnector, unusable
from trunkline.connectors.mcp.agent import McpAgent
from trunkline.connectors.mcp.document import ServerDocument
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.agents import Agent
from trunkline.core.blocking import load_module
from trunkline.core.cards import Card, Skill
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.text import clipped
from trunkline.net.discovery import discover_sign_in
from trunkline.net.http import Access, Http
from trunkline.net.oauth import denied
from trunkline.net.schemes import ResourceScheme, Scheme

FETCH_SECONDS = 20
_USUAL_ENDINGS = ("/mcp", "/sse")
_NAMES_MCP = re.compile(r"(?<![a-z])mcp(?![a-z])|/sse/?$", re.IGNORECASE)


class McpConnector(UrlConnector):
    kind = "mcp"
    label = "an MCP server"
    keys = ("tools", "approval", "instructions")
    runs_here = True
    schemes = (Scheme("bearer"),)

    def is_suggested_by(self, url: str) -> bool:
        return URL(url).path.rstrip("/").endswith(_USUAL_ENDINGS)

    async def fetch(
        self, settings: ConnectorSettings, http: Http, access: Access, etag: str | None
    ) -> Fetched:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                return await _Search(settings, http, access).run()
        except TimeoutError:
            text = f"listing its tools timed out after {FETCH_SECONDS} s"
            raise Failed(Failure("timeout", text, retryable=True)) from None

    def read(self, raw: bytes, source: str, settings: ConnectorSettings) -> AgentReport:
        server = ServerDocument.load(raw)
        chosen = [tool for tool in server.tools if settings.tools is None or tool.name in settings.tools]
        skills = [Skill(re.sub(r"[_-]+", " ", tool.name), tool.description) for tool in chosen]
        about = clipped(f"The tools of {server.name}. {', '.join(skill.name for skill in skills)}", 500)
        report = AgentReport(
            Card(server.name, about.strip(), tuple(skills)),
            source,
            f"MCP {server.version}".strip(),
            auth=[server.sign_in] if server.sign_in else [],
            tools=server.tools,
            lists_per_user=server.lists_per_user,
            parsed=server,
        )
        if report.awaits_tools:
            report.warnings.append(
                "It lists its tools only to users who have signed in. Even a read waits for approval until "
                "an admin has asked it something or approved its list or, for an agent of the operator's, "
                "until the config names the tool under `tools`."
            )
        elif not server.tools:
            report.warnings.append("It offers no tools.")
        if server.sign_in and not (server.sign_in.registration_url or settings.signs_in_each_user):
            report.lacks = (
                "its users sign in, and the hub cannot register itself for that. Give it a token, or "
                "auth of the type authorization_code with a client_id"
            )
        return report

    def connect(self, report: AgentReport, link: Link) -> Agent:
        return McpAgent(report, link)


class _Search:
    """MCP is spoken by POST, which another server might act on. So a URL has to look like MCP first."""

    def __init__(self, settings: ConnectorSettings, http: Http, access: Access) -> None:
        self._settings = settings
        self._http = http
        self._access = access
        self._links_accounts = access.credential is None or settings.signs_in_each_user

    async def run(self) -> Fetched:
        given = URL(self._settings.url)
        urls = [self._settings.url]
        if not given.path.rstrip("/").endswith(_USUAL_ENDINGS):
            path = given.raw_path.rstrip("/") + "/mcp"
            urls.append(str(given.with_path(path, encoded=True, keep_query=True)))
        is_declared = self._settings.kind or _NAMES_MCP.search(f"{given.host}{given.path}")
        for url in urls:
            is_likely = (is_declared and url == urls[0]) or await self._looks_like_mcp(url)
            if is_likely and (server := await self._read(url)):
                return Fetched(server.dump(), url)
        raise unusable(f"no MCP server answered at {' or '.join(URL(url).raw_path for url in urls)}")

    async def _looks_like_mcp(self, url: str) -> bool:
        headers = {"Accept": "application/json, text/event-stream"}
        async with self._http.request("GET", url, self._access, headers=headers) as response:
            if response.status == 401:
                return "resource_metadata" in response.headers.get("WWW-Authenticate", "")
            if response.is_event_stream or (response.status == 405 and url != self._settings.url):
                return True
            return 400 <= response.status < 500 and b'"jsonrpc"' in await response.chunk()

    async def _read(self, url: str) -> ServerDocument | None:
        await load_module("trunkline.connectors.mcp.session")
        from trunkline.connectors.mcp.session import Unauthorized, describe

        try:
            server = await describe(url, self._settings, self._http, self._access)
        except Unauthorized as refusal:
            return await self._behind_sign_in(url, refusal.challenge)
        if server is None:
            return None
        if server.name == "trunkline":
            # Its approvals would come as questions, which a model can answer.
            text = "it is another Trunkline, which is added only as an A2A agent, by its URL without /mcp"
            raise Failed(Failure("rejected", text))
        if self._settings.signs_in_each_user:
            return replace(server, sign_in=await self._sign_in(url, ""))
        return server

    async def _behind_sign_in(self, url: str, challenge: str) -> ServerDocument:
        sign_in = await self._sign_in(url, challenge) if self._links_accounts else None
        if not (sign_in or self._settings.signs_in_each_user):
            raise denied("it needs credentials, or refused those given (HTTP 401)")
        address = URL(url)
        uses_sse = address.path.rstrip("/").endswith("/sse")
        labels = [label for label in str(address.host).split(".") if label not in ("mcp", "www", "api")]
        name = labels[0] if labels and labels[0][:1].isalpha() else "tools"
        return ServerDocument(name, uses_sse=uses_sse, lists_per_user=True, sign_in=sign_in)

    async def _sign_in(self, url: str, challenge: str) -> ResourceScheme | None:
        try:
            return await discover_sign_in(self._http, url, self._access, challenge)
        except Failed as error:
            if error.failure.is_transient or not self._settings.names_token_source:
                raise
            return None

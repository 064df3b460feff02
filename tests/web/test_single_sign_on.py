"""Signing in through oidc-provider, a real OpenID provider."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import expect

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.node import NODE_FOLDER
from tests.support.servers import free_port
from tests.web.administering import press

pytestmark = pytest.mark.asyncio(loop_scope="session")


@asynccontextmanager
async def openid_provider(node, port, hub_url, groups):
    env = os.environ | {"PORT": str(port), "HUB": hub_url, "GROUPS": json.dumps(groups)}
    script = NODE_FOLDER / "providers" / "openid.mjs"
    process = await asyncio.create_subprocess_exec(node, script, env=env, stdout=asyncio.subprocess.PIPE)
    try:
        await asyncio.wait_for(process.stdout.readuntil(b"listening\n"), 60)
        yield
    finally:
        process.kill()
        await process.wait()


async def sign_in(page):
    await page.locator("[name=login]").fill("ann")
    await page.locator("[name=password]").fill("any")
    await press(page, "Sign-in")
    await press(page, "Continue")


async def test_someone_in_three_groups_signs_in_and_has_the_agents_of_each(visit, node):
    port = free_port()
    oidc = {"issuer": f"http://127.0.0.1:{port}", "client_id": "trunkline", "client_secret": "test"}
    oidc |= {"claims": {"groups": "groups"}, "groups": {"g-1": "finance", "g-2": "it", "g-3": "managers"}}
    names = ("finance", "it", "managers", "legal")
    agents = [{"agent": FakeAgent(name), "roles": [name]} for name in names]
    async with (
        served({"auth": {"oidc": [oidc], "passwords": False}}, agents=agents) as site,
        openid_provider(node, port, site.url, ["g-1", "g-2", "g-3", "legal", "admin"]),
    ):
        page = await visit(site, "/signin")
        page.expected_errors.append("404")  # The provider has no icon.
        await page.get_by_text("Single sign-on").click()
        await sign_in(page)
        await expect(page.locator(".welcome")).to_be_visible()

        user = (await (await page.request.get("/api/me")).json())["user"]
        assert (user["role"], user["groups"]) == ("user", ["finance", "it", "managers"])
        listed = await (await page.request.get("/api/agents")).json()
        assert sorted(agent["name"] for agent in listed) == user["groups"]
        await page.locator("textarea").fill("@managers hello")
        await page.keyboard.press("Enter")
        await expect(page.locator("#conversation")).to_contain_text("All is well at managers.")


@pytest.mark.parametrize(("audience", "more"), [("/mcp", {}), ("", {"scopes": ["mcp"]})])
async def test_the_official_mcp_client_signs_in_and_has_the_agents_of_three_groups(
    browser, node, audience, more
):
    hub_port = free_port()
    port = free_port()
    issuer = {"issuer": f"http://127.0.0.1:{port}", "audience": f"http://127.0.0.1:{hub_port}{audience}"}
    issuer |= {"claims": {"groups": "groups"}, **more}
    issuer["groups"] = {"g-1": "finance", "g-2": "it", "g-3": "managers"}
    agents = [{"agent": FakeAgent(name), "roles": [name]} for name in ("finance", "it", "managers", "legal")]
    new_http = partial(httpx2.AsyncClient, verify=False, trust_env=False, timeout=60)

    async def open_url(url):
        await page.goto(url)
        await sign_in(page)

    auth = BrowserAuth("Test", open_url=open_url, http_client_factory=new_http)
    async with (
        served({"auth": {"issuers": [issuer]}}, port=hub_port, agents=agents) as site,
        openid_provider(node, port, site.url, ["g-1", "g-2", "g-3", "legal", "admin"]),
        await browser.new_page() as page,
        new_http(auth=auth) as http,
        Client(streamable_http_client(f"{site.url}/mcp", http_client=http)) as client,
    ):
        tools = (await client.list_tools()).tools
        result = await client.call_tool("ask_managers", {"message": "Hello"})

    assert sorted(tool.name for tool in tools) == ["ask_finance", "ask_it", "ask_managers", "trunkline"]
    assert result.content[0].text == "All is well at managers."

import asyncio
import ssl
from contextlib import suppress
from types import SimpleNamespace

import pytest
import trustme

from trunkline.core.errors import Failed
from trunkline.net.http import Access, Credential, Http, Proof, origin_of

MODEL = "https://model.invalid"


class Key(Credential):
    def __init__(self, ca):
        self._trust = ssl.create_default_context()
        ca.configure_trust(self._trust)

    async def prove(self, user):
        return Proof({"Authorization": "key"}, ssl=self._trust)


@pytest.fixture
async def proxy(monkeypatch):
    """It plays the far end of each tunnel itself."""
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("model.invalid").configure_cert(context)
    proxy = SimpleNamespace(status=200, asked=[], tunnelled=[], key=Key(ca))

    async def serve(reader, writer):
        proxy.asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(f"HTTP/1.1 {proxy.status} So\r\n\r\n".encode())
        if proxy.status == 200:
            await writer.start_tls(context)
            proxy.tunnelled.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    def no_such_host(host, *_, **__):
        raise OSError(f"{host} is not looked up in tests")

    monkeypatch.setattr("socket.getaddrinfo", no_such_host)
    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        monkeypatch.setenv(
            "https_proxy", f"http://ann:hunter2@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        )
        monkeypatch.setenv("no_proxy", ".direct.invalid")
        yield proxy


async def get(url, **access):
    async with Http() as http, http.request("GET", url, Access(origin_of(url), **access)) as response:
        return response.status


async def test_the_operators_origin_is_reached_through_a_tunnel_that_hides_its_credential(proxy):
    assert await get(MODEL, trusted=True, credential=proxy.key) == 204

    [asked], [tunnelled] = proxy.asked, proxy.tunnelled
    assert asked.startswith("CONNECT model.invalid:443") and "Proxy-Authorization" in asked
    assert "key" not in asked
    assert "Authorization: key" in tunnelled and "Proxy-Authorization" not in tunnelled


async def test_a_proxys_refusal_is_named_without_its_password(proxy):
    proxy.status = 407
    with pytest.raises(Failed, match="HTTPS_PROXY answered HTTP 407") as raised:
        await get(MODEL, trusted=True)
    assert "hunter2" not in repr(raised.value.failure)


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        (MODEL, False),
        ("http://model.invalid", True),
        ("https://a.direct.invalid", True),
        ("https://orders", True),
    ],
)
async def test_strangers_plain_http_and_internal_hosts_never_use_the_proxy(proxy, url, trusted):
    with suppress(Failed):
        await get(url, trusted=trusted)
    assert proxy.asked == []

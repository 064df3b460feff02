import pytest
from aiohttp import web

from tests.support.servers import serve_routes
from trunkline.core.errors import Failed
from trunkline.net.http import STRANGER, Access, Credential, Http, Proof, origin_of
from trunkline.net.policy import AddressPolicy


class Token(Credential):
    serial = 0

    async def prove(self, user):
        return Proof({"Authorization": str(self.serial)})

    def refused(self, proof, user):
        self.serial += 1
        return True


async def echo(request):
    return web.Response(text=f"{request.headers.get('Authorization')} {request.headers.get('Who')}")


async def redirect(request):
    return web.Response(status=307, headers={"Location": request.query.get("to", request.path)})


async def picky(request):
    return await echo(request) if request.headers["Authorization"] == "1" else web.Response(status=401)


ROUTES = web.route("*", "/", echo), web.route("*", "/go", redirect), web.get("/picky", picky)


def home(url):
    return Access(origin_of(url), trusted=True, credential=Token())


async def get(http, url, access=STRANGER, body=None):
    method = "POST" if body else "GET"
    async with http.request(method, url, access, body=body, private_headers={"Who": "me"}) as response:
        return response.status, await response.read(100)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_however_it_is_spelt(host):
    async with serve_routes(*ROUTES) as url, Http() as http:
        with pytest.raises(Failed) as caught:
            await get(http, url.replace("127.0.0.1", host))
    assert caught.value.failure.kind == "blocked"


async def test_a_change_of_policy_applies_to_open_connections():
    async with serve_routes(*ROUTES) as url, Http(AddressPolicy(["127.0.0.0/8"])) as http:
        assert await get(http, url) == (200, b"None None")
        http.policy = AddressPolicy()
        with pytest.raises(Failed, match=r"network\.allow"):
            await get(http, url)


async def test_a_redirect_carries_neither_trust_nor_credentials_nor_a_body_elsewhere():
    async with serve_routes(*ROUTES) as url, serve_routes(*ROUTES) as other, Http() as http:
        assert await get(http, f"{url}/go?to=/", home(url), b"x") == (200, b"0 me")
        with pytest.raises(Failed, match=r"network\.allow"):
            await get(http, f"{url}/go?to={other}", home(url))
        http.policy = AddressPolicy(["127.0.0.1"])
        assert await get(http, f"{url}/go?to={other}", home(url)) == (200, b"None None")
        assert await get(http, f"{url}/go?to={other}", home(url), b"x") == (307, b"")
        with pytest.raises(Failed, match="redirected more than"):
            await get(http, f"{url}/go", home(url))


async def test_a_refused_credential_is_renewed_once():
    async with serve_routes(*ROUTES) as url, Http() as http:
        assert await get(http, f"{url}/picky", home(url)) == (200, b"1 me")


async def test_a_refused_connection_may_be_tried_again():
    async with serve_routes(*ROUTES) as url:
        pass
    async with Http() as http:
        with pytest.raises(Failed) as caught:
            await get(http, url, home(url))
    assert (caught.value.failure.kind, caught.value.failure.resendable) == ("unreachable", True)

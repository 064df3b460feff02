"""OneDrive's links, which carry their own authorisation."""

from aiohttp import web


class Drive:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.routes = [web.get("/drive/{name}", self._download), web.put("/drive/{name}", self._upload)]

    async def _download(self, request: web.Request) -> web.Response:
        _refuse_tokens(request)
        if request.match_info["name"] not in self.files:
            raise web.HTTPNotFound
        return web.Response(body=self.files[request.match_info["name"]])

    async def _upload(self, request: web.Request) -> web.Response:
        _refuse_tokens(request)
        content = await request.read()
        if request.headers.get("Content-Range") != f"bytes 0-{len(content) - 1}/{len(content)}":
            raise web.HTTPBadRequest
        self.files[request.match_info["name"]] = content
        return web.json_response({}, status=201)


def _refuse_tokens(request: web.Request) -> None:
    if "Authorization" in request.headers:
        raise web.HTTPUnauthorized

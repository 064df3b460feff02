"""The specification and JSON Schema of each of Trunkline's A2A extensions."""

from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Response

from trunkline.core.errors import NotFound
from trunkline.core.events import Json
from trunkline.core.extensions import OWN_EXTENSIONS
from trunkline.doors.common.bodies import JsonRoute

router = APIRouter(prefix="/extensions", tags=["extensions"], route_class=JsonRoute)

_URIS = {uri.split(":")[2]: uri for uri in OWN_EXTENSIONS}
_MEDIA_TYPES = {"md": "text/markdown", "json": "application/schema+json"}


@router.get("")
async def list_extensions() -> list[Json]:
    return [
        {"uri": uri, "specification": f"/extensions/{name}.md", "schema": f"/extensions/{name}.json"}
        for name, uri in _URIS.items()
    ]


@router.get("/{name}.{kind}")
async def read_extension(name: str, kind: Literal["md", "json"]) -> Response:
    if name not in _URIS:
        raise NotFound(f"There is no such extension. There are: {', '.join(_URIS)}.")
    content = files("trunkline").joinpath("specifications", f"{name}.{kind}").read_bytes()
    return Response(content, media_type=_MEDIA_TYPES[kind])

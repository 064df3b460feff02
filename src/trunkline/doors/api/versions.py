"""`ETag` and `If-Match`, for what an admin reads, changes and writes back."""

from typing import Annotated, Any

from fastapi import Header, Response

from trunkline.core.events import Json
from trunkline.core.versions import etag_of
from trunkline.doors.common.errors import json_response

IfMatch = Annotated[
    str | None, Header(description="The `ETag` that this is based on. If it is outdated, the reply is 412.")
]


def tagged(content: Json, editable: Any = None) -> Response:
    """The tag covers `editable`, or else all of `content`."""
    return json_response(content, headers={"ETag": etag_of(editable or content)})

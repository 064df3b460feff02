"""SCIM's requests and replies, as RFC 7644 gives them."""

import re
from collections.abc import Sequence
from typing import Any

import scim2_models as scim
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from trunkline.core.askers import Asker
from trunkline.core.blocking import compute
from trunkline.core.errors import NotFound
from trunkline.core.events import Json
from trunkline.doors.common.bodies import MAX_REQUEST_BYTES, parse_storable
from trunkline.doors.common.callers import hub_of
from trunkline.doors.common.errors import json_response
from trunkline.doors.scim.resources import Groups, Resource, Resources, Search, Users
from trunkline.doors.scim.schemas import CONFIG, MAX_RESULTS, POLICY, RESOURCE_TYPES, SCHEMAS
from trunkline.net.bodies import read_body

MAX_FILTER_CHARACTERS = 2000
LAST_START = 2**31

_KINDS: dict[str, type[Resources]] = {"users": Users, "groups": Groups}
_DESCRIPTIONS: dict[str, Sequence[Resource]] = {"schemas": SCHEMAS, "resourcetypes": RESOURCE_TYPES}
# Entra looks a user up by `emails[type eq "work"].value eq "…"`, which is not in SCIM's grammar.
_ENTRA_FILTER = re.compile(r'\]\.(\w+ eq "(?:[^"\\]|\\.)*")', re.IGNORECASE)
_SOUND_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..", re.IGNORECASE)
_UNSTORABLE = re.compile(r"\\u(?:0000|d[89a-f])", re.IGNORECASE)


class MethodNotAllowed(scim.SCIMException):
    status = 405
    _default_detail = "This address does not take that method."


async def respond(request: Request, admin: Asker, path: str) -> Response:
    try:
        with POLICY:
            return await _respond(request, admin, path)
    except ValidationError as invalid:
        error = scim.Error.from_validation_errors(invalid)[0]
    except scim.SCIMException as refused:
        error = refused.to_error()
    return json_response(error.model_dump(), error.status or 400)


async def _respond(request: Request, admin: Asker, path: str) -> Response:
    endpoint, _, name = path.strip("/").partition("/")
    endpoint = endpoint.lower()
    if endpoint in _KINDS:
        return await _about_resources(request, _KINDS[endpoint](hub_of(request), admin), name)
    if endpoint == ".search" and request.method == "POST":
        return await _search([kind(hub_of(request), admin) for kind in _KINDS.values()], await _body(request))
    if endpoint in ("bulk", "me"):
        raise scim.NotImplementedException(detail="The hub has neither /Bulk nor /Me.")
    if endpoint not in (*_DESCRIPTIONS, "serviceproviderconfig"):
        raise NotFound("There is nothing here. See /scim/v2/ResourceTypes.")
    if request.method != "GET":
        raise MethodNotAllowed
    if endpoint not in _DESCRIPTIONS:
        return json_response(_shown(CONFIG))
    if not name:
        return _listing(list(map(_shown, _DESCRIPTIONS[endpoint])), len(_DESCRIPTIONS[endpoint]), 0)
    for description in _DESCRIPTIONS[endpoint]:
        if description.id == name:
            return json_response(_shown(description))
    raise NotFound("There is no such schema or resource type.")


async def _about_resources(request: Request, resources: Resources, name: str) -> Response:
    query = dict(request.query_params)
    if (request.method, name) == ("GET", ""):
        return await _search([resources], query)
    if (request.method, name) == ("POST", ".search"):
        return await _search([resources], await _body(request))
    model = resources.model
    wanted = _search_request(model, query)

    async def given(shape: Any, context: scim.Context) -> Any:
        return await compute(shape.model_validate, await _body(request), scim_ctx=context)

    resource = None
    match request.method, bool(name):
        case "POST", False:
            new = await resources.create(await given(model, scim.Context.RESOURCE_CREATION_REQUEST))
            shown = await compute(_shown, new, wanted)
            return json_response(shown, 201, {"Location": str(new.meta and new.meta.location)})
        case "GET", True:
            resource = await resources.get(name, wanted)
        case "PUT", True:
            replacement = await given(model, scim.Context.RESOURCE_REPLACEMENT_REQUEST)
            resource = await resources.replace(name, replacement)
        case "PATCH", True:
            shape = scim.PatchOp[model]  # type: ignore[valid-type]
            patch = await given(shape, scim.Context.RESOURCE_PATCH_REQUEST)
            resource = await resources.patch(name, patch)
            if wanted.attributes or wanted.excluded_attributes:
                resource = resource or await resources.get(name, wanted)
        case "DELETE", True:
            await resources.delete(name)
        case _:
            raise MethodNotAllowed
    return json_response(await compute(_shown, resource, wanted)) if resource else Response(status_code=204)


async def _body(request: Request) -> Json:
    body = parse_storable(await read_body(request, MAX_REQUEST_BYTES))
    if not isinstance(body, dict):
        raise scim.InvalidSyntaxException(detail="Send a JSON object.")
    return body


def _search_request(model: Any, given: Json) -> Search:
    if isinstance(text := given.get("filter"), str):
        if len(text) > MAX_FILTER_CHARACTERS:
            raise scim.InvalidFilterException(
                detail=f"A filter has at most {MAX_FILTER_CHARACTERS} characters."
            )
        if _UNSTORABLE.search(_SOUND_ESCAPES.sub("", text)):
            raise scim.InvalidFilterException(detail="The filter holds a NUL character or a lone surrogate.")
        if "meta.lastmodified" in text.lower():
            raise scim.InvalidFilterException(detail="The hub does not keep meta.lastModified.")
        given = given | {"filter": _ENTRA_FILTER.sub(r" and \1]", text) or None}
    return scim.SearchRequest[model].model_validate(given)


async def _search(kinds: Sequence[Resources], given: Json) -> Response:
    """List the matches of one kind after those of the other."""
    model = kinds[0].model if len(kinds) == 1 else kinds[0].model | kinds[1].model
    search = _search_request(model, given)
    start = min(search.start_index_0 or 0, LAST_START)
    count = min(100 if search.count is None else search.count, MAX_RESULTS)
    total = 0
    page: list[Resource] = []
    for resources in kinds:
        matches, found = await resources.search(search, max(start - total, 0), count - len(page))
        total += matches
        page += found
    return _listing(await compute(lambda: [_shown(resource, search) for resource in page]), total, start)


def _shown(resource: Resource, wanted: Search | None = None) -> Json:
    return resource.model_dump(scim_ctx=scim.Context.RESOURCE_QUERY_RESPONSE, response_parameters=wanted)


def _listing(page: list[Json], total: int, start: int) -> Response:
    counts = {"totalResults": total, "startIndex": start + 1, "itemsPerPage": len(page)}
    return json_response({"schemas": [str(scim.ListResponse.__schema__)], **counts, "Resources": page})

"""Ratings of answers, and the test cases that admins make of turns."""

from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import BaseModel, Field

from trunkline.core.events import Json
from trunkline.doors.api.threads import download
from trunkline.doors.api.versions import IfMatch, tagged
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, User, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.admin.feedback import FeedbackAdmin

if TYPE_CHECKING:
    from trunkline.hub.admin.cases import CaseAdmin

router = APIRouter(prefix="/api", tags=["feedback"], route_class=JsonRoute)


class GivenFeedback(BaseModel):
    rating: Literal["up", "down"]
    comment: str | None = Field(None, description="Admins see it.")
    share: bool = Field(False, strict=True, description="Admins may read this turn and the thread before it.")


def _feedback(request: Request) -> FeedbackAdmin:
    return FeedbackAdmin(hub_of(request).services, hub_of(request).registry)


def _cases(request: Request) -> "CaseAdmin":
    from trunkline.hub.admin.cases import CaseAdmin  # The format of cases takes a while to load.

    return CaseAdmin(hub_of(request).turns)


@router.put("/turns/{turn_id}/feedback")
async def rate_turn(request: Request, turn_id: str, body: GivenFeedback, user: User) -> Json:
    """Rate one of the caller's own answers. It replaces the earlier rating, comment and consent."""
    feedback = hub_of(request).feedback
    return await feedback.rate(user, turn_id, body.rating, body.comment or "", share=body.share)


@router.delete("/turns/{turn_id}/feedback", status_code=204)
async def withdraw_rating(request: Request, turn_id: str, user: User) -> None:
    await hub_of(request).feedback.withdraw(user, turn_id)


@router.get("/feedback")
async def list_feedback(
    request: Request,
    user: Admin,
    rating: Literal["", "up", "down"] = "",
    agent: Annotated[str, Query(max_length=200, description="The id of an agent that was called.")] = "",
    cursor: Annotated[str, Query(max_length=100, description="The `next` of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Response:
    """The tenant's ratings and comments, newest first."""
    return json_response(await _feedback(request).latest(user, rating, agent, cursor, limit))


@router.get("/feedback/report")
async def report_on_answers(
    request: Request, user: Admin, weeks: Annotated[int, Query(ge=1, le=53)] = 8
) -> Response:
    """Turns by week and by agent: how many were rated, failed or had a figure that no agent gave."""
    return json_response(await _feedback(request).report(user, weeks))


@router.post("/cases")
async def add_case(request: Request, turn_id: Annotated[str, Body(embed=True)], user: Admin) -> Response:
    """Make a test case of a turn, if it has none. That needs the content policy, or its asker's consent."""
    return json_response(await _cases(request).add(user, turn_id))


@router.get("/cases")
async def list_cases(request: Request, user: Admin) -> Response:
    return json_response({"cases": await _cases(request).all(user)})


@router.get("/cases/export")
async def export_cases(request: Request, user: Admin) -> Response:
    """One file for `trunkline eval --answers`, of the cases that may be read now."""
    return download((await _cases(request).export(user)).encode(), "cases.yaml", "application/yaml")


@router.get("/cases/{turn_id}")
async def read_case(request: Request, turn_id: str, user: Admin) -> Response:
    """Its `settings`, its turn, and its exported `file`. Reading another user's is audited."""
    case = await _cases(request).get(user, turn_id)
    return tagged(case, case["settings"])


@router.patch("/cases/{turn_id}")
async def edit_case(
    request: Request, turn_id: str, changes: Json, user: Admin, if_match: IfMatch = None
) -> Response:
    """Change the settings that are given: `name`, `agents`, `expect` or `test_user`."""
    case = await _cases(request).edit(user, turn_id, changes, if_match)
    return tagged(case, case["settings"])


@router.delete("/cases/{turn_id}", status_code=204)
async def delete_case(request: Request, turn_id: str, user: Admin, if_match: IfMatch = None) -> None:
    await _cases(request).delete(user, turn_id, if_match)

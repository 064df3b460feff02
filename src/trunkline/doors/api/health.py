"""What the hub says about itself, to anyone. Listed here so that the API's document has it."""

from fastapi import APIRouter

from trunkline.doors.api.essentials import STATUS

router = APIRouter(tags=["status"])

for path, answer in STATUS.items():
    router.add_api_route(path, answer)

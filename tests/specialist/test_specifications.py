"""The published specifications of signals and approvals describe what is really sent."""

import re
from importlib.resources import files
from typing import get_args

import orjson
from jsonschema import validate

from tests.specialist.services import Playing, serving
from trunkline import Approval, Failure
from trunkline.core.events import CallEnded
from trunkline.core.extensions import APPROVAL, SIGNALS, read_approval, read_decision
from trunkline.core.failures import FailureKind
from trunkline.core.requests import action_digest


def published(name):
    return (files("trunkline") / "specifications" / name).read_text()


async def test_what_is_sent_fits_the_schemas():
    held = Approval("a", "pay", {"n": 1}, action_digest("pay", {"n": 1}), "Pay.", 1.5, labels={"n": "Rent"})
    steps = [CallEnded("", "pay", "completed"), held, Failure("busy", "busy", retry_after=2, resendable=True)]
    async with serving(Playing(*steps)) as client:
        client.headers["A2A-Extensions"] = SIGNALS
        said = (await client.send("hi"))["status"]["message"]

    signals = orjson.loads(published("signals.json"))
    validate(said["metadata"][SIGNALS], signals | {"additionalProperties": False})
    validate(said["parts"][1]["data"][APPROVAL], orjson.loads(published("approval.json")))
    assert read_approval(said["parts"][1]["data"]) == held


def test_the_examples_of_an_approval_and_a_decision_are_read_as_such():
    _, asking, deciding = map(
        orjson.loads, re.findall(r"```json\n(.*?)```", published("approval.md"), re.DOTALL)
    )

    approval = read_approval(asking)
    assert read_decision(deciding) == (approval.id, approval.digest, True)
    validate(deciding[APPROVAL], orjson.loads(published("approval.json")))


def test_every_class_of_failure_is_specified():
    assert [kind for kind in get_args(FailureKind) if f"`{kind}`" not in published("signals.md")] == []

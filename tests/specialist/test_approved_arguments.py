"""A tool gets the same values with approval as without, and they are the ones that were shown."""

import itertools
import json
import logging
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Iterable, NamedTuple  # noqa: UP035
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    Json,
    PlainSerializer,
    PrivateAttr,
    Secret,
    SecretBytes,
    SecretStr,
    create_model,
)
from sqlalchemy import update

from tests.specialist.test_approvals import ANN, MIA, deciding, running
from trunkline import Confirm, Request, ScriptedModel, Specialist, tool
from trunkline.core.extensions import approval_data, read_approval
from trunkline.core.masking import MASK
from trunkline.core.requests import action_digest
from trunkline.models.scripted import call
from trunkline.store.tables.specialists import actions
from trunkline.store.upgrade import whole_schema

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
PASSWORD = "hunter2-is-the-password"


class Pace(Enum):
    SLOW = "slow"


class Point(NamedTuple):
    x: Cents


@dataclass
class Stop:
    fare: Cents


LEAVES = [
    (Cents, st.integers(0, 999)),
    (int, st.sampled_from([0, -1, 2**53 + 1, str(2**70)])),
    (float, st.floats(allow_nan=False, allow_infinity=False)),
    (Annotated[str, BeforeValidator(lambda text: f"<{text}>")], st.text("aé\n", max_size=3)),
    (Annotated[int, PlainSerializer(lambda number: number + 1)], st.integers(0, 9)),
    (SecretStr, st.text("abc", max_size=6)),
    (SecretBytes, st.text("abc", max_size=6)),
    (Secret[int], st.integers(0, 9999)),
    (Decimal, st.sampled_from(["0.10", "1e-30", "12345678901234567890.123456789"])),
    (
        Annotated[datetime, AfterValidator(lambda at: at.astimezone(ZoneInfo("Asia/Tokyo")))],
        st.just("2026-03-01T10:00Z"),
    ),
    (datetime, st.sampled_from(["2026-03-01T10:00:00.000001+05:30", "2026-03-01T10:00"])),
    (Annotated[date, AfterValidator(lambda day: day + timedelta(1))], st.just("2026-02-28")),
    (timedelta, st.just("P1DT1S")),
    (Base64Bytes, st.sampled_from(["/w==", "YVE9PQ=="])),
    (Json[list[int]], st.just("[1, 2]")),
    (UUID, st.uuids().map(str)),
    (HttpUrl, st.just("https://example.com")),
    (Path, st.just("a/b")),
    (IPv4Address, st.just("127.0.0.1")),
    (Pace, st.just("slow")),
    (Point, st.just([3])),
    (Stop, st.just({"fare": 2})),
    (frozenset[str], st.just(["b", "a", "c"])),
]
_NAMES = itertools.count()


@st.composite
def typed_values(draw, depth=2):
    """An annotation, and JSON that fits it."""
    shape = (
        draw(st.sampled_from(["leaf", "leaf", "list", "dict", "tuple", "optional", "model"]))
        if depth
        else "leaf"
    )
    if shape == "leaf":
        hint, values = draw(st.sampled_from(LEAVES))
        return hint, draw(values)
    hint, value = draw(typed_values(depth - 1))
    if shape == "model":
        options = draw(
            st.sampled_from(
                [
                    {},
                    {"exclude": True},
                    {"alias": "b"},
                    {"validation_alias": "b"},
                    {"serialization_alias": "c"},
                ]
            )
        )
        model = create_model(f"Model{next(_NAMES)}", a=(hint, Field(**options)), unset=(Cents, 1))
        return model, {"b" if "b" in options.values() else "a": value}
    return {
        "list": (list[hint], [value, value]),
        "dict": (dict[int, hint], {"1": value}),
        "tuple": (tuple[hint, Cents], [value, 1]),
        "optional": (hint | None, value),
    }[shape]


def receiving(hint, value, approval=True):
    """A specialist that calls a tool with the value, and what that tool has got."""
    got = []

    def act(value):
        """Act."""
        got.append(value)
        return "Done."

    act.__annotations__ = {"value": hint}
    model = ScriptedModel(
        lambda request: (
            request.messages[-1].text if request.messages[-1].role == "tool" else call("act", value=value)
        )
    )
    return Specialist("actor", "Acts.", tools=[tool(approval=approval)(act)], model=model), got


def exactly(value):
    """What tells two values apart, even where they are equal."""
    if isinstance(value, SecretStr | SecretBytes | Secret):
        return type(value), value.get_secret_value()
    if isinstance(value, BaseModel):
        return type(value), value.model_fields_set, exactly(vars(value))
    if isinstance(value, dict | list | tuple):
        return type(value), [exactly(item) for item in (value.items() if isinstance(value, dict) else value)]
    return value if isinstance(value, frozenset) else (value, repr(value))


async def everything(agent):
    tables = whole_schema().sorted_tables
    return await agent.host.database.read(lambda db: repr([db.execute(it.select()).all() for it in tables]))


@settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(typed_values(), st.booleans())
async def test_for_any_signature_a_tool_gets_the_same_values_with_approval_as_without(typed, needs_role):
    free, expected = receiving(*typed, approval=False)
    guarded, got = receiving(
        *typed, approval=lambda value: Confirm("Act.", "manager" if needs_role else None)
    )
    async with running(free) as one, running(guarded) as two:
        await one.answer(Request("Go", ANN))
        held = await two.answer(Request("Go", ANN))
        [approval] = held.approvals
        assert read_approval(approval_data(approval)).digest == approval.digest
        answer = await two.answer(deciding(held))
        if needs_role:
            assert (answer.approvals[0].arguments, got) == (approval.arguments, [])
            await two.answer(deciding(answer, by=MIA))

    assert len(expected) == 1 and exactly(got) == exactly(expected)


class Order(BaseModel):
    amount: Annotated[Cents, PlainSerializer(lambda cents: cents // 100)]
    note: str = Field(exclude=True)
    reference: UUID = Field(default_factory=uuid4)
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    _nonce: UUID = PrivateAttr(default_factory=uuid4)


async def test_what_is_shown_is_what_runs_after_a_restart(database_url):
    specialist, got = receiving(Order, {"amount": 20, "note": "urgent"})
    async with running(specialist, database_url) as agent:
        held = await agent.answer(Request("Go", ANN))
    async with running(specialist, database_url) as agent:
        await agent.answer(deciding(held))

    [order], shown = got, held.approvals[0].arguments["value"]
    assert (order.amount, order.note) == (shown["amount"], shown["note"]) == (2000, "urgent")
    assert (str(order.reference), order.at) == (shown["reference"], datetime.fromisoformat(shown["at"]))


@pytest.mark.parametrize("summary", ["Act.", None])
async def test_a_validator_runs_once_for_a_call(summary):
    tickets = itertools.count(1)
    specialist, got = receiving(
        Annotated[int, AfterValidator(lambda _: next(tickets))], 0, lambda value: summary
    )
    async with running(specialist) as agent:
        if (held := await agent.answer(Request("Go", ANN))).approvals:
            await agent.answer(deciding(held))

    assert (got, next(tickets)) == ([1], 2)


@pytest.mark.parametrize("hint", [list[int], Iterable[int]])
async def test_the_approval_function_cannot_change_what_runs(hint):
    def use_up(value):
        return f"Act on {value.pop() if isinstance(value, list) else next(value)}."

    specialist, got = receiving(hint, [1, 2], use_up)
    async with running(specialist) as agent:
        held = await agent.answer(Request("Go", ANN))
        await agent.answer(deciding(held))

    assert held.approvals[0].arguments["value"] == list(got[0]) == [1, 2]


@dataclass
class Account:
    name: str
    holders: list[str] = field(default_factory=list)


@pytest.mark.parametrize("changes", [False, True])
async def test_a_record_that_a_validator_fetches_is_the_live_one_and_must_look_the_same(changes):
    account = Account("savings")
    specialist, got = receiving(Annotated[str, AfterValidator(lambda _: account)], "savings")
    async with running(specialist) as agent:
        held = await agent.answer(Request("Go", ANN))
        account.holders += ["eve"] * changes
        answer = await agent.answer(deciding(held))

    assert [each is account for each in got] == ([] if changes else [True])
    assert answer.effects[0].outcome == ("refused" if changes else "done")


async def test_an_object_with_no_json_form_is_shown_by_what_it_was_made_from():
    printer = object()
    specialist, got = receiving(Annotated[str, AfterValidator(lambda _: printer)], "upstairs")
    async with running(specialist) as agent:
        held = await agent.answer(Request("Go", ANN))
        await agent.answer(deciding(held))

    assert (held.approvals[0].arguments, got) == ({"value": "upstairs"}, [printer])


class Login(BaseModel):
    user: str
    keys: dict[str, list[SecretBytes]]


@pytest.mark.parametrize(
    ("hint", "value", "shown"),
    [
        (SecretStr, PASSWORD, MASK),
        (Secret[str], PASSWORD, MASK),
        (Annotated[SecretStr, AfterValidator(SecretStr.get_secret_value)], PASSWORD, MASK),
        (Annotated[str, AfterValidator(SecretStr)], PASSWORD, MASK),
        (HttpUrl, f"https://ann:{PASSWORD}@example.com/", f"https://ann:{MASK}@example.com/"),
        (Login, {"user": "ann", "keys": {"a": [PASSWORD]}}, {"user": "ann", "keys": {"a": [MASK]}}),
    ],
)
async def test_a_secret_is_neither_shown_nor_stored(hint, value, shown, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "trunkline")
    specialist, got = receiving(hint, value)
    async with running(specialist, url := f"sqlite:///{tmp_path}/actor.db") as agent:
        held = await agent.answer(Request(f"Use {value}" if isinstance(value, str) else "Go", ANN))
        [snapshot] = await agent.host.database.read(
            lambda db: db.scalars(actions.select().with_only_columns(actions.c.snapshot)).all()
        )
        stored = await everything(agent)
    async with running(specialist, url) as agent:
        await agent.answer(deciding(held))
        stored += await everything(agent)

    assert held.approvals[0].arguments == {"value": shown}
    assert held.approvals[0].digest == action_digest("act", {"value": shown})
    assert PASSWORD in repr(exactly(got)) and PASSWORD not in stored + caplog.text + repr(held)
    assert "keywords" not in snapshot


@pytest.mark.parametrize("value", [{"usr": "ann", "keys": PASSWORD}, {"user": "ann", "keys": {"a": [MASK]}}])
async def test_a_call_with_a_misplaced_or_masked_secret_is_refused_and_keeps_none(value):
    specialist, got = receiving(Login, value, approval=False)
    async with running(specialist) as agent:
        await agent.answer(Request("Go", ANN))
        assert got == [] and PASSWORD not in await everything(agent)


@pytest.mark.parametrize(
    ("hint", "value", "stored", "expected"),
    [
        (Decimal, "0.10", "0.10", [Decimal("0.10")]),
        (Cents, 20, 2000, []),
        (SecretStr, PASSWORD, MASK, []),
        (create_model("Note", text=(str, Field("", exclude=True))), {"text": "urgent"}, {}, []),
    ],
)
async def test_an_action_of_the_first_release_runs_only_as_it_was_shown(hint, value, stored, expected):
    specialist, got = receiving(hint, value)
    async with running(specialist) as agent:
        held = await agent.answer(Request("Go", ANN))
        as_released = update(actions).values(
            arguments=json.dumps({"value": stored}), snapshot=None, fingerprint=None
        )
        await agent.host.database.write(lambda db: db.execute(as_released))
        answer = await agent.answer(deciding(held))

    assert got == expected and ("nothing was done" in answer.text) == (not expected)

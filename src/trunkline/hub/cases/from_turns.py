"""A case of a real turn: what the admin says of it, with what the hub has stored."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson
from pydantic import Field, ValidationError
from sqlalchemy import Connection

from trunkline.config.settings import Settings
from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict
from trunkline.core.events import FigureOrigin, Json, Turn
from trunkline.core.masking import has_secrets
from trunkline.hub.cases.anonymous import STAND_IN_ADDRESS, STAND_IN_ID, Anonymizer
from trunkline.hub.cases.format import Case, CaseTurn, EarlierMessage, Expect, Surroundings, Texts
from trunkline.hub.cases.recording import recorded_calls, recorded_user
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.stored import load_turn
from trunkline.loop.history import load_messages
from trunkline.loop.secrets import NOT_KEPT
from trunkline.store import cases, feedback, users
from trunkline.store.threads import AnyRow

HISTORY_TURNS = 50
SUGGESTED_FIGURES = 5


class CaseSettings(Settings):
    """What an admin may edit."""

    name: str = Field(min_length=1, max_length=200)
    agents: Texts | None = None
    """Exactly those that should be called. If it is null, that is not checked."""
    expect: Expect = Field(default_factory=Expect)
    test_user: str | None = Field(None, max_length=254, pattern=r"^[^@\s]+@[^@\s]+$")
    """The address under which a live run asks."""

    @property
    def checks_anything(self) -> bool:
        return self.agents is not None or self.expect != Expect()


@dataclass(frozen=True, slots=True)
class RecordedTurn:
    asker: Asker
    answer: Turn
    feedback: Json | None
    had_files: bool
    """Whether an earlier message had some."""
    case: Case
    """It expects nothing yet, and still names the asker."""
    secrets: Sequence[str]

    @classmethod
    def read(cls, connection: Connection, row: AnyRow) -> "RecordedTurn":
        if row.ended is None:
            raise Conflict("That turn is still running. Make a case of it once it has ended.")
        asking = cases.asking_turn(connection, row.id)
        request = TurnRequest.load(asking.job, asking.message)
        answer = load_turn(row)
        if request.decision or answer.decision or not asking.message:
            raise Conflict("That turn passes on a decision, which no case does. Take the turn that asked.")
        if request.files:
            raise Conflict(
                "That turn's message had files. A case holds none, so it would test another question."
            )
        if (message := _message_of(asking)) == NOT_KEPT:
            raise Conflict("That turn's message held a secret, so it cannot be a case.")
        earlier = cases.turns_before(connection, asking, row.ended, HISTORY_TURNS)
        turn_ids = dict.fromkeys((asking.id, row.id))
        calls = [call for each in turn_ids for call in recorded_calls(connection, row.thread_id, each)]
        turn = CaseTurn(
            message=message, to=request.agent, instructions=request.instructions, reply=row.reply, calls=calls
        )
        given = feedback.of_turn(connection, row.id)
        case = Case(
            note=given["comment"] if given else "",
            user=recorded_user(request.user),
            asked_at=datetime.fromtimestamp(int(asking.created), UTC),
            history=list(_history(earlier)),
            turns=[turn],
        )
        secrets = [*cases.approval_codes(connection, row.thread_id), *_sign_in_links([*earlier, row])]
        if account := users.find_user(connection, id=request.user.account_id):
            secrets.append(account.email)  # The turn may have run without it, or under another.
        had_files = any(TurnRequest.load(each.job, each.message).files for each in earlier)
        return cls(request.user, answer, given, had_files, case, secrets)

    @property
    def called(self) -> list[str]:
        return list(dict.fromkeys(call.agent for call in self.case.turns[0].calls if call.agent))

    def suggested(self, can_judge: bool) -> CaseSettings:
        """A good answer should stay as it is. Of a bad one, only the complaint says what was wrong."""
        name = f"Turn {self.answer.turn_id[-8:]}"
        if not (self.feedback and self.feedback["rating"] == "down"):
            figures = list(_values_of(self._figures_from("agent")))
            return CaseSettings(name=name, agents=self.called, expect=Expect(figures=figures))
        # A short figure is also a part of many others.
        made_up = [text for text in self._figures_from("assistant") if len(text) > 2]
        complaint = self.feedback["comment"]
        rubric = f"A user said this of an earlier reply: “{complaint}” The new reply gives no cause for that."
        expect = Expect(excludes=made_up, judge=rubric if complaint and can_judge else None)
        return CaseSettings(name=name, expect=expect)

    def _figures_from(self, origin: FigureOrigin) -> list[str]:
        texts = dict.fromkeys(figure.text for figure in self.answer.figures if figure.origin == origin)
        return list(texts)[:SUGGESTED_FIGURES]

    def exported(self, settings: CaseSettings, hub: Surroundings) -> Case:
        whole = self.case.model_dump(mode="json", exclude_defaults=True)
        whole["name"] = settings.name
        whole["turns"][0] |= settings.model_dump(mode="json", include={"agents", "expect"})
        anonymizer = Anonymizer(self.asker, self.secrets)
        whole = anonymizer.json(whole)
        whole["user"]["id"] = settings.test_user or STAND_IN_ID
        whole["user"]["email"] = settings.test_user or STAND_IN_ADDRESS
        whole["hub"] = anonymizer.json(hub.model_dump(mode="json", exclude_defaults=True))
        return Case.model_validate(whole)


def _values_of(figures: Sequence[str]) -> Iterator[float]:
    """Leave out those that can be read in two ways, such as 1,200."""
    for text in figures:
        with suppress(ValidationError):
            yield from Expect.model_validate({"figures": text}).figures


def _message_of(row: AnyRow) -> str:
    """Where the hub found a secret in a message, only the transcript's copy is free of it."""
    kept = next((each.text for each in load_messages(row.transcript) if each.role == "user"), "")
    message: str = row.message
    return kept if message and (kept == NOT_KEPT or has_secrets(kept)) else message


def _history(rows: Sequence[AnyRow]) -> Iterator[EarlierMessage]:
    for row in rows:
        if message := _message_of(row):
            yield EarlierMessage(role="user", text=message)
        if row.reply:
            yield EarlierMessage(role="assistant", text=row.reply)


def _sign_in_links(rows: Sequence[AnyRow]) -> Iterator[str]:
    for row in rows:
        for sign_in in orjson.loads(row.result or "{}").get("sign_ins", ()):
            yield sign_in.get("url") or ""

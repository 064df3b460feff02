"""Making test cases of real turns, and exporting them. A case is as readable as its turn is now."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson
from sqlalchemy import Connection

from trunkline.config.settings import parsed
from trunkline.core.askers import Asker
from trunkline.core.blocking import compute
from trunkline.core.errors import BadInput, Conflict, Forbidden, NotFound
from trunkline.core.events import Json
from trunkline.core.versions import check_current
from trunkline.hub.admin.access import ContentAccess, administered_by, content_access
from trunkline.hub.cases.format import Case, dump_cases
from trunkline.hub.cases.from_turns import CaseSettings, RecordedTurn
from trunkline.hub.cases.recording import recorded_surroundings
from trunkline.hub.fleet.rosters import FleetSettings
from trunkline.hub.turns.requests import check_text
from trunkline.hub.turns.service import Turns
from trunkline.store import audit, cases, inspection
from trunkline.store.threads import AnyRow

MAX_CASES = 1000
MAX_SETTINGS_CHARACTERS = 20_000

_HIDDEN = "The content policy hides that turn, and its asker has not shared it."


class CaseAdmin:
    """A turn has one case at most, which goes by the turn's id."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._database = turns.services.database

    async def all(self, user: Asker) -> list[Json]:
        """List the cases, oldest first. What an admin wrote may quote the turn, so it is hidden with it."""
        tenant = administered_by(user)
        policy = await self._policy(tenant)
        found = []
        for row in await self._database.read(lambda db: cases.of_tenant(db, tenant)):
            content = _access(row, user, policy)
            settings = None if content == "hidden" else _stored(row.settings)
            listed = {"turn_id": row.turn_id, "created": row.created, "content": content}
            found.append(listed | _described(settings))
        return found

    async def add(self, user: Asker, turn_id: str) -> Json:
        """Make a case with suggested settings, unless the turn has one."""
        tenant = administered_by(user)
        policy = await self._policy(tenant)
        can_judge = self._turns.services.model.is_language_model

        def make(db: Connection) -> None:
            cases.lock_thread_of(db, tenant, turn_id)
            row = _readable_turn(db, user, turn_id, policy)
            settings = RecordedTurn.read(db, row).suggested(can_judge)
            if cases.add(db, tenant, row, settings.model_dump_json()):
                if cases.count(db, tenant) > MAX_CASES:
                    raise Conflict(f"A tenant may have {MAX_CASES:,} cases. Export and delete some first.")
                audit.record(db, user, "case.created", turn_id)

        check_text(turn_id, "turn id")
        await self._database.write(make)
        return await self.get(user, turn_id)

    async def get(self, user: Asker, turn_id: str) -> Json:
        """Describe a case with its turn, and with the `file` that an export would hold."""
        settings, recorded, content = await self._read(user, turn_id)
        case = await self._exported(settings, recorded)
        turn = recorded.case.turns[0]
        return _described(settings) | {
            "turn_id": turn_id,
            "content": content,
            "user": recorded.asker.email or recorded.asker.id,
            "message": turn.message,
            "reply": turn.reply,
            "earlier_messages": len(case.history),
            "had_files": recorded.had_files,
            "feedback": recorded.feedback,
            "called": recorded.called,
            "agents": [agent.name for agent in (await self._turns.registry.roster(recorded.asker)).listed],
            "can_judge": self._turns.services.model.is_language_model,
            "file": await compute(dump_cases, [case]),
        }

    async def edit(self, user: Asker, turn_id: str, changes: Mapping[str, Any], if_match: str | None) -> Json:
        """Change only the settings that are given."""
        tenant = administered_by(user)
        policy = await self._policy(tenant)

        def save(db: Connection) -> CaseSettings:
            cases.lock_thread_of(db, tenant, turn_id)
            before = orjson.loads(cases.settings_of(db, tenant, turn_id))
            asker = orjson.loads(_readable_turn(db, user, turn_id, policy).job)["user"]
            check_current(if_match, before)
            if len(str(changes)) > MAX_SETTINGS_CHARACTERS:
                raise BadInput(f"A case's settings have {MAX_SETTINGS_CHARACTERS:,} characters at most.")
            settings = parsed(CaseSettings, before | dict(changes))
            if settings.test_user and settings.test_user.lower() == (asker["email"] or "").lower():
                raise BadInput("test_user: the asker's own address is never exported. Give another.")
            cases.change(db, turn_id, settings.model_dump_json())
            audit.record(db, user, "case.changed", turn_id)
            return settings

        check_text(turn_id, "turn id")
        return _described(await self._database.write(save))

    async def delete(self, user: Asker, turn_id: str, if_match: str | None) -> None:
        tenant = administered_by(user)

        def remove(db: Connection) -> None:
            cases.lock_thread_of(db, tenant, turn_id)
            check_current(if_match, orjson.loads(cases.settings_of(db, tenant, turn_id)))
            cases.remove(db, turn_id)
            audit.record(db, user, "case.deleted", turn_id)

        check_text(turn_id, "turn id")
        await self._database.write(remove)

    async def export(self, user: Asker) -> str:
        """Write every case that may be read now as one YAML file, which says how many may not."""
        listed = await self.all(user)
        found = []
        for each in listed:
            with suppress(Forbidden, NotFound):
                settings, recorded, _content = await self._read(user, each["turn_id"])
                found.append(await self._exported(settings, recorded))
        if not found:
            raise NotFound("There is no case that the content policy lets you export.")
        left_out = len(listed) - len(found)
        heading = f"# Cases that the content policy leaves out: {left_out}.\n" if left_out else ""
        return heading + await compute(dump_cases, found)

    async def _policy(self, tenant: str) -> FleetSettings:
        return (await self._turns.registry.fleet(tenant)).settings

    async def _read(self, user: Asker, turn_id: str) -> tuple[CaseSettings, RecordedTurn, ContentAccess]:
        tenant = administered_by(user)
        policy = await self._policy(tenant)

        def read(db: Connection) -> tuple[CaseSettings, RecordedTurn, ContentAccess]:
            settings = _stored(cases.settings_of(db, tenant, turn_id))
            row = _readable_turn(db, user, turn_id, policy)
            return settings, RecordedTurn.read(db, row), _access(row, user, policy)

        check_text(turn_id, "turn id")
        settings, recorded, content = await self._database.read(read)
        if content != "own":
            whose = recorded.asker.email or recorded.asker.id
            await self._database.write(
                lambda db: audit.record(db, user, "turn.read", turn_id, user=whose, as_case=True)
            )
        return settings, recorded, content

    async def _exported(self, settings: CaseSettings, recorded: RecordedTurn) -> Case:
        """The cards are today's, so that a new export shows a replay what was mended in the console."""
        roster = await self._turns.registry.roster(recorded.asker)
        return await compute(
            recorded.exported, settings, recorded_surroundings(roster, self._turns.assistant)
        )


def _access(row: AnyRow, user: Asker, policy: FleetSettings) -> ContentAccess:
    return content_access(orjson.loads(row.job)["user"]["id"] == user.id, row.shared, policy)


def _readable_turn(db: Connection, user: Asker, turn_id: str, policy: FleetSettings) -> AnyRow:
    row = inspection.tenants_turn(db, administered_by(user), turn_id)
    if _access(row, user, policy) == "hidden":
        raise Forbidden(_HIDDEN)
    return row


def _described(settings: CaseSettings | None) -> Json:
    if settings is None:
        return {"settings": None, "checks_anything": None}
    return {"settings": settings.model_dump(mode="json"), "checks_anything": settings.checks_anything}


def _stored(settings: str) -> CaseSettings:
    return CaseSettings.model_validate_json(settings, extra="ignore")

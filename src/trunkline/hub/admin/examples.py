"""Adding examples to an agent or removing them, and finding out beforehand what that would reroute."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated

import orjson
from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.cards import as_skills
from trunkline.core.errors import BadInput, TooLarge
from trunkline.core.events import Json
from trunkline.core.versions import etag_of
from trunkline.hub.admin.access import AdminService, administered_by
from trunkline.hub.admin.agents import AgentAdmin
from trunkline.hub.admin.edits import MAX_EXAMPLE, without_secrets
from trunkline.hub.fleet.entries import MAX_EXAMPLES
from trunkline.hub.fleet.names import opening_mention
from trunkline.hub.fleet.rosters import NamedAgent, Roster
from trunkline.hub.turns.requests import TurnRequest
from trunkline.matching.index import Index
from trunkline.store import agents as stored
from trunkline.store import audit, inspection
from trunkline.store.schema import encode

QUESTIONS_TRIED = 200
"""How many examples a preview tries, and how many recent turns."""
MAX_TENANT_BYTES = 2**20

Example = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_EXAMPLE)]


class ExampleChange(BaseModel, extra="forbid"):
    add: list[Example] = Field(default_factory=list, max_length=MAX_EXAMPLES)
    remove: list[str] = Field(default_factory=list, max_length=MAX_EXAMPLES)

    def applied_to(self, examples: Sequence[str]) -> list[str]:
        kept = [example for example in examples if example not in self.remove]
        changed = list(dict.fromkeys([*kept, *self.add]))
        if len(changed) > MAX_EXAMPLES:
            raise BadInput(f"An agent may have {MAX_EXAMPLES} added examples. Remove one first.")
        return changed


class ExampleAdmin(AdminService):
    """An example for one of the operator's agents holds only in the tenant that added it."""

    @property
    def _agents(self) -> AgentAdmin:
        return AgentAdmin(self.services, self.registry)

    async def change(self, user: Asker, agent: str, change: ExampleChange) -> Json:
        tenant = administered_by(user)
        item = await self._agents.find(user, agent)
        key = item.member.key
        if not item.member.by_operator:
            seen = etag_of(without_secrets(item.member.entry))
            return await self._agents.edit(user, key, {"examples": change.applied_to(item.examples)}, seen)

        def save(db: Connection) -> None:
            settings = orjson.loads(stored.revise(db, tenant))
            by_key = settings.setdefault("examples", {})
            before = by_key.get(key, [])
            by_key[key] = change.applied_to(before)
            if len(orjson.dumps(by_key)) > MAX_TENANT_BYTES:
                raise TooLarge(
                    "The examples for the operator's agents may take 1 MB in all. Remove some first."
                )
            stored.save_settings(db, tenant, encode(settings))
            if by_key[key] != before:
                details = {"changed": ["examples"], "previous_examples": before, "examples": by_key[key]}
                audit.record(db, user, "agent.edited", item.name, id=key, **details)

        await self.services.database.write(save)
        return await self._agents.get(user, key)

    async def preview(self, user: Asker, agent: str, change: ExampleChange) -> Json:
        """Match known questions with and without the change, each as the first message of a thread."""
        tenant = administered_by(user)
        item = await self._agents.find(user, agent)
        roster = await self.registry.roster(user)
        changed = _changed(item, change)
        agents = [changed if each.member is item.member else each for each in roster.automatic]
        matcher = self.services.matcher
        matcher.start()
        before = matcher.index(roster.automatic)
        after = matcher.index(agents)

        async def route(question: str) -> Json:
            old = await _recipients(before, question)
            return {"question": question, "before": old, "after": await _recipients(after, question)}

        async def rerouted(questions: Sequence[str]) -> list[Json]:
            routes = [await route(question) for question in questions]
            return [each for each in routes if each["before"] != each["after"]]

        subjects = [*change.add, *change.remove]
        reads_all = (await self.registry.fleet(tenant)).settings.inspect_content
        examples = await _examples_near(before, subjects, item)
        recent = await self._recent_questions(user, roster, reads_all)
        asked = [question for question in recent if question not in subjects]
        rerouted_asked = await rerouted(asked)
        await self._record_reading(user, [recent[each["question"]] for each in rerouted_asked])
        return {
            "changed": [await route(question) for question in subjects],
            "examples": {"tried": len(examples), "rerouted": await rerouted(examples)},
            "recent": {"tried": len(asked), "rerouted": rerouted_asked, "only_own": not reads_all},
        }

    async def _recent_questions(
        self, user: Asker, roster: Roster, reads_all: bool
    ) -> dict[str, tuple[str, Asker]]:
        """Map the latest messages that named no agent to their turns' ids and their askers."""
        tenant = administered_by(user)
        sought = inspection.TurnFilter(user="" if reads_all else user.id)
        rows, _ = await self.services.database.read(
            lambda db: inspection.find_turns(db, tenant, sought, None, inspection.FIRST_PAGE, QUESTIONS_TRIED)
        )
        found: dict[str, tuple[str, Asker]] = {}
        for row in rows:
            request = TurnRequest.load(row.job, row.message)
            is_routed = not (request.agent or request.decision or opening_mention(row.message, roster.find))
            if (
                is_routed
                and 0 < len(row.message) <= MAX_EXAMPLE
                and (reads_all or request.user.id == user.id)
            ):
                found.setdefault(row.message, (row.id, request.user))
        return found

    async def _record_reading(self, user: Asker, turns: Sequence[tuple[str, Asker]]) -> None:
        others = [(turn_id, asker) for turn_id, asker in turns if asker.id != user.id]

        def record(db: Connection) -> None:
            for turn_id, asker in others:
                audit.record(db, user, "turn.read", turn_id, user=asker.email or asker.id)

        if others:
            await self.services.database.write(record)


def _changed(agent: NamedAgent, change: ExampleChange) -> NamedAgent:
    fixed = agent.member.entry.examples if agent.member.by_operator else ()
    examples = [*fixed, *change.applied_to(agent.editable_examples)]
    changed = replace(agent)
    changed.skills = (*(agent.card.topics if agent.card else ()), *as_skills(examples))
    return changed


async def _examples_near(index: Index[NamedAgent], subjects: Sequence[str], agent: NamedAgent) -> list[str]:
    """List other agents' examples, beginning with the agents that fit the subjects best."""
    others = [match.item for match in await index.rank("\n".join(subjects)) if match.item is not agent]
    examples = (example for other in others for skill in other.skills for example in skill.examples)
    untried = (example for example in examples if example not in subjects)
    return list(dict.fromkeys(islice(untried, QUESTIONS_TRIED)))


async def _recipients(index: Index[NamedAgent], question: str) -> list[str]:
    return list(dict.fromkeys(choice.item.name for choice in await index.choose(question)))

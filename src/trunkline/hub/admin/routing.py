"""The routing console: which agents a question matches and why, and which agents overlap."""

from dataclasses import replace

from trunkline.core.askers import Asker
from trunkline.core.events import Json
from trunkline.hub.admin.access import AdminService, administered_by
from trunkline.hub.fleet.registry import may_ask
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.turns.agent_tools import PREFIX
from trunkline.hub.turns.requests import TurnRequest, check_message
from trunkline.hub.turns.routing import plan_turn

RANKED = 20


class RoutingConsole(AdminService):
    """The console explains routing without calling any agent or language model."""

    async def explain(self, user: Asker, message: str, role: str | None = None) -> Json:
        """Explain how a thread's first message would be routed for this user, or for one who has `role`."""
        check_message(message, ())
        roster = await self._roster(user)
        matcher = self.services.matcher
        if role:
            user = replace(user, role=role, groups=())
            allowed = [item for item in roster.listed if may_ask(user, item.member.entry)]
            roster = replace(roster, listed=allowed)
        index = matcher.index(roster.ready)
        ranked = [
            {
                "id": match.item.member.key,
                "agent": match.item.name,
                "score": round(match.score, 3),
                "skill": match.skill.name,
                "example": await index.nearest_example(message, match.skill),
                "auto_route": match.item.member.entry.auto_route,
                "editable": not match.item.member.by_operator,
                "removable": match.skill.name if match.skill.name in match.item.editable_examples else None,
            }
            for match in (await index.rank(message))[:RANKED]
        ]
        plan = await plan_turn(self.services, roster, TurnRequest(user, message))
        if plan.first or plan.refusal:
            decided_by = "mention" if plan.direct or plan.refusal else "shortcut"
            chosen = [(call.name.removeprefix(PREFIX), call.arguments["request"]) for call in plan.first]
        else:
            decided_by = "model" if self.services.model.is_language_model else "matching"
            choices = await matcher.index(roster.automatic).choose(message)
            chosen = [(choice.item.name, choice.text) for choice in choices]
        return {
            "mode": matcher.mode,
            "decided_by": decided_by,
            "chosen": [{"agent": agent, "text": text} for agent, text in chosen],
            "ranked": ranked,
        }

    async def overlaps(self, user: Asker) -> list[Json]:
        roster = await self._roster(user)
        return [
            {
                "first": overlap.first.name,
                "second": overlap.second.name,
                "score": round(overlap.score, 3),
                "first_skill": overlap.first_skill.name,
                "second_skill": overlap.second_skill.name,
            }
            for overlap in await self.services.matcher.index(roster.automatic).overlaps()
        ]

    async def _roster(self, user: Asker) -> Roster:
        administered_by(user)
        self.services.matcher.start()
        return await self.registry.roster(user)

"""An MCP server as a specialist on the hub's model."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from trunkline.connectors.base import AgentReport, Link
from trunkline.connectors.mcp.questions import QuestionStore
from trunkline.connectors.specialists import specialist_for
from trunkline.core.agents import Agent, Events, streamed
from trunkline.core.blocking import load_module
from trunkline.core.errors import Failed
from trunkline.core.events import Emit, SignIn
from trunkline.core.requests import Request, new_id
from trunkline.core.translation import _, speaking
from trunkline.net.http import SignInNeeded
from trunkline.specialist.agent import with_tools

if TYPE_CHECKING:
    from trunkline.connectors.mcp.session import Sessions


class McpAgent(Agent):
    def __init__(self, report: AgentReport, link: Link) -> None:
        self.card = with_tools(report.card, (), has_servers=True)
        self._report = report
        self._link = link
        self._specialist = specialist_for(report, link, ())
        self._sessions: Sessions | None = None

    def ask(self, request: Request) -> Events:
        return streamed(partial(self._work, request))

    async def cancel(self, request: Request) -> None:
        await self._specialist.cancel(request)
        if request.context_id:
            await QuestionStore(self._link, request).drop()

    async def _work(self, request: Request, emit: Emit) -> None:
        await load_module("trunkline.connectors.mcp.turn")
        from trunkline.connectors.mcp.session import Sessions
        from trunkline.connectors.mcp.turn import McpTurn

        self._sessions = self._sessions or Sessions(self._report, self._link)
        request = replace(request, context_id=request.context_id or new_id())
        with speaking(request.asker.locale):
            try:
                if request.decision and not request.decision.approve:
                    await self._specialist.work(request, emit)  # Declining needs no server.
                    return
                async with self._sessions.of(request) as session:
                    await McpTurn(self._report, self._link, session, request).run(self._specialist, emit)
            except SignInNeeded as needed:
                emit(SignIn(_("Link your account to use this agent."), needed.url))
            except Failed as error:
                emit(error.failure)

"""For an API at which each user has an account of their own."""

from contextlib import aclosing

from trunkline.core.agents import Agent, Events
from trunkline.core.errors import Failed
from trunkline.core.events import SignIn
from trunkline.core.requests import Request
from trunkline.core.translation import _
from trunkline.net.http import Credential, SignInNeeded


class SignInFirst(Agent):
    """Asks the user to link an account before the model is called, and before an approval is used up."""

    def __init__(self, specialist: Agent, credential: Credential) -> None:
        self.card = specialist.card
        self._specialist = specialist
        self._credential = credential

    async def ask(self, request: Request) -> Events:
        try:
            await self._credential.prove(request.user)
        except SignInNeeded as needed:
            yield SignIn(_("Link your account to use this agent."), needed.url)
        except Failed as error:
            yield error.failure
        else:
            async with aclosing(self._specialist.ask(request)) as events:
                async for event in events:
                    yield event

    async def cancel(self, request: Request) -> None:
        await self._specialist.cancel(request)

"""A Pydantic AI agent in the hub's process: agents: [{import: "pydantic_ai_agent:agent"}]"""

import os
from uuid import uuid4

import pydantic_ai

from trunkline import Accepted, Agent, Card, Text


def to_miles(kilometres: float) -> float:
    """Convert kilometres to miles."""
    return round(kilometres / 1.609344, 2)


converter = pydantic_ai.Agent(f"openai-chat:{os.environ['MODEL']}", tools=[to_miles])
histories = {}


class Distances(Agent):
    card = Card("distances", "Converts distances between units.")

    async def ask(self, request):
        context_id = request.context_id or uuid4().hex
        yield Accepted(context_id, None)  # the hub sends it back with this thread's next request
        result = await converter.run(request.text, message_history=histories.get(context_id))
        histories[context_id] = result.all_messages()
        yield Text(result.output)


agent = Distances()

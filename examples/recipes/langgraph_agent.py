"""A LangGraph agent in the hub's process: agents: [{import: "langgraph_agent:agent"}]"""

import os
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from trunkline import Accepted, Agent, Card, Text


def to_miles(kilometres: float) -> float:
    """Convert kilometres to miles."""
    return round(kilometres / 1.609344, 2)


graph = create_agent(ChatOpenAI(model=os.environ["MODEL"]), [to_miles], checkpointer=InMemorySaver())


class Distances(Agent):
    card = Card("distances", "Converts distances between units.")

    async def ask(self, request):
        context_id = request.context_id or uuid4().hex
        yield Accepted(context_id, None)  # the hub sends it back with this thread's next request
        asked, config = {"messages": [("user", request.text)]}, {"configurable": {"thread_id": context_id}}
        async for message, _ in graph.astream(asked, config, stream_mode="messages"):
            if isinstance(message, AIMessageChunk):
                yield Text(str(message.text))


agent = Distances()

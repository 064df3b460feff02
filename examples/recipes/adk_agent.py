"""A Google ADK agent, served over A2A: uvicorn adk_agent:app --port 9001"""

import os

from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm


def to_miles(kilometres: float) -> float:
    """Convert kilometres to miles."""
    return round(kilometres / 1.609344, 2)


agent = LlmAgent(
    name="distances",
    description="Converts distances between units.",
    model=OpenAILlm(model=os.environ["MODEL"]),
    tools=[to_miles],
)
app = to_a2a(agent, host="127.0.0.1", port=9001)

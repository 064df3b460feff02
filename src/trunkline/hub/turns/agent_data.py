"""Keeping an agent's data parts from carrying past middleware what it has taken out of the text."""

from copy import deepcopy

from trunkline.a2a.client.rendering import render_data
from trunkline.a2a.client.values import clean_json
from trunkline.core.answers import Answer
from trunkline.core.errors import Failed
from trunkline.core.events import AgentData, Data
from trunkline.middleware.base import AgentCall, CallAgent
from trunkline.middleware.chain import Hook


def as_text(data: AgentData) -> str:
    """Return the data as a remote agent's answer gives it in words."""
    try:
        return render_data(clean_json(data.value))
    except Failed:  # Only an agent in this process can pass the limits.
        return Data(data.value).delta


def dropping_masked_data(hook: Hook[Answer]) -> Hook[Answer]:
    """Wrap a `call_agent` hook. Data that it leaves as it came stays only if the text still gives it."""

    async def call_agent(call: AgentCall, proceed: CallAgent) -> Answer:
        given: list[AgentData] = []

        async def noting(call: AgentCall) -> Answer:
            answer = await proceed(call)
            given.extend(deepcopy(answer.data))
            return answer

        answer = await hook(call, noting)
        if answer.data and answer.data == given[-len(answer.data) :]:
            text = answer.text
            answer.data = [it for it in answer.data if as_text(it) in text or Data(it.value).delta in text]
        return answer

    return call_agent

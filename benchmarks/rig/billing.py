"""A scripted model that keeps the bill of a provider with a prompt cache."""

import hashlib
import json
import re
from dataclasses import dataclass

from rig.conversations import GOODBYE, Exchange
from rig.model import NO_AGENT_CALLED, SEARCH_TOOL, Model, route_to, split_turn, text_of, tool_call
from rig.wire import Json

CACHED_PRICE = 0.1
OUTPUT_PRICE = 8
SHORTEST_CACHED = 1024
CACHE_BLOCK = 128
_TOKEN = re.compile(r" ?[A-Za-z]{1,8}| ?\d{1,3}| ?[^\w\s]{1,2}|\s|\w")


def spoken(message: Json) -> str:
    calls = (call["function"] for call in message.get("tool_calls") or ())
    return text_of(message) + "".join(f"{call['name']}{call['arguments']}" for call in calls)


@dataclass
class Bill:
    fresh: int = 0
    cached: int = 0
    written: int = 0

    @property
    def units(self) -> float:
        """The cost, where an input token that is not cached costs 1."""
        return self.fresh + CACHED_PRICE * self.cached + OUTPUT_PRICE * self.written


class BillingModel(Model):
    """It knows which agents a message needs, but can call only those that the request names."""

    def __init__(self) -> None:
        super().__init__(())
        self.bill = Bill()
        self.exchange = Exchange("", {})
        self.first_prompt = ""
        """The text of the current turn's first request."""
        self._blocks: set[bytes] = set()

    def expect(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.first_prompt = ""
        for agent, (_, answer) in exchange.parts.items():
            agent.chunks = [answer]

    def decide(self, messages: list[Json], tools: list[Json]) -> Json:
        prompt = "\n".join(f"{message['role']}: {spoken(message)}" for message in messages)
        self.first_prompt = self.first_prompt or prompt
        reply = {"role": "assistant", "content": None} | self._reply(messages, tools, prompt)
        declared = [
            f"{it['name']} {it.get('description')} {json.dumps(it.get('parameters'))}" for it in tools
        ]
        self._charge(_TOKEN.findall("\n".join([*declared, prompt])), spoken(reply))
        return reply

    def _reply(self, messages: list[Json], tools: list[Json], prompt: str) -> Json:
        parts = self.exchange.parts
        since = split_turn(messages)[2]
        called = [call["function"]["name"] for message in since for call in message.get("tool_calls") or ()]
        if not parts:
            return {"content": GOODBYE}
        if not all(map(SEARCH_TOOL.search, called)):
            # A merged reply is as long as the answers, and holds only those that were shown whole.
            return {"content": " ".join(it for _, it in parts.values() if it in prompt) or NO_AGENT_CALLED}
        calls = []
        for agent, (question, _) in parts.items():
            names = agent.name if agent.name in prompt else ""
            if route := route_to(agent.name.replace("-", ""), tools, names):
                tool, arguments = route
                if len(parts) > 1:  # Each agent must be told its own part.
                    worded = tool["parameters"]["properties"].keys() & {"request", "message"}
                    arguments |= dict.fromkeys(worded, question)
                calls.append(tool_call(tool, arguments, question, final=len(parts) == 1))
        search = next((tool for tool in tools if SEARCH_TOOL.search(tool["name"])), None)
        if len(calls) < len(parts) and search and not called:
            calls = [tool_call(search, {}, agent.name, final=False) for agent in parts]
        return {"tool_calls": calls} if calls else {"content": NO_AGENT_CALLED}

    def _charge(self, tokens: list[str], reply: str) -> None:
        """The longest run of whole blocks that began an earlier request counts as cached."""
        digest = hashlib.sha256()
        cached = 0
        for end in range(CACHE_BLOCK, len(tokens) + 1, CACHE_BLOCK):
            digest.update("".join(tokens[end - CACHE_BLOCK : end]).encode())
            if digest.digest() in self._blocks and end >= SHORTEST_CACHED:
                cached = end
            self._blocks.add(digest.digest())
        self.bill.cached += cached
        self.bill.fresh += len(tokens) - cached
        self.bill.written += len(_TOKEN.findall(reply))

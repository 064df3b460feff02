"""Agents to put behind the doors."""

from uuid import uuid4

from trunkline import Agent, Card, Failure, Question, Text
from trunkline.core.events import Accepted, Progress


class Orders(Agent):
    """Says the same to everyone, and keeps what was said in each of its contexts."""

    card = Card("orders", "Tracks parcels.")

    def __init__(self):
        self.contexts, self.requests = {}, []

    async def ask(self, request):
        context_id = request.context_id or uuid4().hex
        self.requests.append(request)
        self.contexts.setdefault(context_id, []).append(request.text)
        yield Accepted(context_id, request.task_id or uuid4().hex)
        yield Progress("Looking it up")
        if request.text == "Fail":
            yield Failure("failed", "its warehouse is closed")
        elif request.text == "Cancel it":
            yield Question("Which order?")
        else:
            yield Text("Cancelled " if request.task_id else "On its ")
            yield Text(f"{request.text}." if request.task_id else "way.")

    @property
    def heard(self):
        return list(self.contexts.values())

"""Middleware that masks payment card numbers, whoever writes them.

Put this file beside the config, and add `middleware: ["mask_cards:MaskCards"]`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trunkline import (
    AgentCall,
    Answer,
    CallAgent,
    CallModel,
    File,
    IncomingMessage,
    Middleware,
    ModelReply,
    ModelRequest,
    OutgoingAnswer,
    Refused,
    ToolOutput,
)

# Any run of 13 or more digits counts. The word boundaries spare the ids in links to files.
CARD = re.compile(r"\b\d(?:[ -]?\d){12,}\b", re.ASCII)


def masked(value: Any) -> Any:
    """Return a text, or any JSON value, without its card numbers."""
    if isinstance(value, dict):
        return {key: masked(each) for key, each in value.items()}
    if isinstance(value, list):
        return [masked(each) for each in value]
    if isinstance(value, str | int) and CARD.search(str(value)):
        return CARD.sub("[card]", str(value))
    return value


def masked_files(files: Sequence[File]) -> list[File]:
    try:
        return [
            replace(file, name=masked(file.name), content=masked(file.content.decode()).encode())
            for file in files
        ]
    except UnicodeDecodeError:
        raise Refused("Only text files can be checked for card numbers.") from None


class MaskCards(Middleware):
    async def on_message(self, message: IncomingMessage) -> IncomingMessage:
        message.text = masked(message.text)
        message.files = masked_files(message.files)
        return message

    async def call_model(self, request: ModelRequest, proceed: CallModel) -> ModelReply:
        request.instructions = masked(request.instructions)
        for message in request.messages:
            message.text = masked(message.text)
        reply = await proceed(request)
        reply.message.text = masked(reply.message.text)
        for call in reply.message.calls:
            call.arguments = masked(call.arguments)
        return reply

    async def call_agent(self, call: AgentCall, proceed: CallAgent) -> Answer:
        answer = await proceed(call)
        for part in (answer, answer.question, answer.sign_in, answer.failure):
            if part:
                part.text = masked(part.text)
        if answer.failure:
            answer.failure.detail = masked(answer.failure.detail)
        for approval in answer.approvals:
            approval.summary = masked(approval.summary)
            approval.arguments = masked(approval.arguments)
            approval.labels = masked(approval.labels)
        for effect in answer.effects:
            effect.reason = masked(effect.reason)
        for source in answer.sources:
            source.payload = masked(source.payload)
        for data in answer.data:
            data.value = masked(data.value)
        answer.files = masked_files(answer.files)
        return answer

    async def on_result(self, result: ToolOutput) -> ToolOutput:
        result.text = masked(result.text)
        return result

    async def on_answer(self, answer: OutgoingAnswer) -> OutgoingAnswer:
        answer.text = masked(answer.text)
        return answer

"""OpenAI Responses, Anthropic and Bedrock, through pydantic-ai's direct API. Imported on first use."""

import asyncio
import re
from collections.abc import Iterator

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai import models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from trunkline.core.errors import Failed
from trunkline.core.events import Failure
from trunkline.models import failures
from trunkline.models.arguments import read_call
from trunkline.models.base import CHARACTERS_PER_TOKEN, Message, Model, ModelReply, ModelRequest, OnText
from trunkline.models.providers import Endpoint
from trunkline.models.resilient import estimated_tokens
from trunkline.models.sdks import connect
from trunkline.net.http import Http
from trunkline.net.transport import failure_behind


class Adapter(Model):
    """One try at one model."""

    def __init__(self, endpoint: Endpoint, http: Http) -> None:
        self.name, self.provider, self.window = endpoint.label, endpoint.provider, endpoint.window
        self._endpoint, self._http = endpoint, http
        self._connected: tuple[models.Model, ModelSettings] | None = None

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        try:
            response, text = await self._stream(request, on_text)
        except Failed:
            raise
        except Exception as error:
            raise self._failed(error) from None
        if response.state != "complete" or response.finish_reason in (None, "error"):
            raise failures.ended_early(f"state {response.state}, finish reason {response.finish_reason}")
        cut_off = response.finish_reason in ("length", "content_filter")
        calls = [
            read_call(
                part.tool_call_id,
                part.tool_name,
                part.args_as_json_str() if isinstance(part.args, dict) else part.args or "",
                cut_off=cut_off and part is response.parts[-1],
            )
            for part in response.tool_calls
        ]
        message = Message("assistant", text, calls)
        if calls and any(isinstance(part, ai.ThinkingPart) for part in response.parts):
            # Signed reasoning must go back just as it came, beside the calls that it led to.
            kept = ai.ModelMessagesTypeAdapter.dump_json([response]).decode()
            message.extra = {self._endpoint.signature: {"response": kept}}
        written = len(text) + sum(len(str(call.arguments)) for call in calls)
        return ModelReply(
            message,
            self.name,
            response.usage.input_tokens or estimated_tokens(request),
            response.usage.output_tokens or -(-written // CHARACTERS_PER_TOKEN),
            cut_off,
        )

    async def _stream(self, request: ModelRequest, on_text: OnText) -> tuple[ai.ModelResponse, str]:
        # Loading an SDK is slow, and boto3 may read files or ask a server for its credentials.
        self._connected = self._connected or await asyncio.to_thread(connect, self._endpoint, self._http)
        model, settings = self._connected
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in request.tools
        ]
        pieces: list[str] = []
        size = 0
        async with model_request_stream(
            model,
            list(self._history(request)),
            model_settings=settings if request.may_call or not tools else settings | {"tool_choice": "none"},
            model_request_parameters=models.ModelRequestParameters(function_tools=tools),
            instrument=False,
        ) as stream:
            async for event in stream:
                match event:
                    case (
                        ai.PartStartEvent(part=ai.TextPart(content=text))
                        | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                    ) if text:
                        if (size := size + len(text)) > failures.MAX_REPLY_CHARACTERS:
                            raise failures.too_long()
                        pieces.append(text)
                        on_text(text)
            return stream.get(), "".join(pieces)

    def _history(self, request: ModelRequest) -> Iterator[ai.ModelMessage]:
        parts: list[ai.ModelRequestPart] = []
        if request.instructions:
            parts.append(ai.SystemPromptPart(request.instructions))
        called: dict[str, ai.ToolCallPart] = {}
        taken: set[str] = set()
        for message in request.messages:
            if message.role == "user":
                parts.append(ai.UserPromptPart(message.text))
            elif message.role == "tool":
                call = called[message.call_id]
                parts.append(ai.ToolReturnPart(call.tool_name, message.text, call.tool_call_id))
            elif message.text.strip() or message.calls:
                if parts:
                    yield ai.ModelRequest(parts)
                response, parts = self._response(message, taken), []
                called = dict(zip((call.id for call in message.calls), response.tool_calls, strict=True))
                yield response
        yield ai.ModelRequest(parts)

    def _response(self, message: Message, taken: set[str]) -> ai.ModelResponse:
        if kept := self._endpoint.own(message.extra).get("response"):
            [response] = ai.ModelMessagesTypeAdapter.validate_json(kept)
            assert isinstance(response, ai.ModelResponse)
            for part, call in zip(response.tool_calls, message.calls, strict=True):
                part.args = call.arguments
            return response
        parts: list[ai.ModelResponsePart] = [ai.TextPart(message.text)] if message.text.strip() else []
        for call in message.calls:
            # These APIs refuse ids that repeat or hold odd characters, which other models' ids may.
            usable = call.id not in taken and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call.id)
            taken.add(id := call.id if usable else f"call_{len(taken)}_renamed")
            parts.append(ai.ToolCallPart(call.name, call.arguments, id))
        return ai.ModelResponse(parts)

    def _failed(self, error: Exception) -> Failed:
        if failure := failure_behind(error):
            return failures.not_reached(failure)
        if isinstance(error, errors.ModelHTTPError):
            return failures.refusal(self._endpoint, error.status_code, str(error.body), error.retry_after)
        detail = self._endpoint.redact(repr(error))[:1000]
        if type(error).__name__ in ("NoCredentialsError", "NoRegionError", "ProfileNotFound"):
            text = "the model needs AWS credentials and a region (AWS_REGION), and they were not found"
            return Failed(Failure("denied", text, detail=detail))
        if isinstance(error, errors.ModelTimeoutError):
            return Failed(Failure("timeout", "the model timed out", detail=detail))
        if isinstance(error, errors.ModelConnectionError | errors.ModelEmptyResponseError):
            return failures.ended_early(detail)
        if isinstance(error, errors.ModelAPIError):
            return failures.refusal(self._endpoint, None, detail)
        return failures.unreadable(detail)

"""Anthropic and Bedrock, through pydantic-ai's direct API. Imported on first use."""

from collections.abc import Iterator

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai import models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.tools import ToolDefinition

from trunkline.core.blocking import compute
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.models import failures
from trunkline.models.arguments import read_call
from trunkline.models.base import Message, ModelReply, OnText
from trunkline.models.cache_marks import marked_messages
from trunkline.models.client import ApiClient, ApiRequest
from trunkline.models.providers import Endpoint
from trunkline.models.sdks import connect, request_settings
from trunkline.net.http import Http
from trunkline.net.transport import failure_behind


class Adapter(ApiClient):
    def __init__(self, endpoint: Endpoint, http: Http) -> None:
        self._endpoint = endpoint
        self._http = http
        self._model: models.Model | None = None

    async def send(self, prompt: ApiRequest, on_text: OnText) -> ModelReply:
        try:
            response, text = await self._stream(prompt, on_text)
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
        return ModelReply(
            message,
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
            cached_tokens=response.usage.cache_read_tokens,
            cut_off=cut_off,
        )

    async def _stream(self, prompt: ApiRequest, on_text: OnText) -> tuple[ai.ModelResponse, str]:
        # Loading an SDK is slow, and boto3 may read files or ask a server for its credentials.
        self._model = self._model or await compute(connect, self._endpoint, self._http)
        settings = request_settings(self._endpoint, prompt.fields)
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in prompt.tools
        ]
        # The instructions' cache mark goes before the first dynamic part.
        texts = prompt.split_instructions()
        instructions = [ai.InstructionPart(text, dynamic=at > 0) for at, text in enumerate(texts)]
        parameters = models.ModelRequestParameters(function_tools=tools, instruction_parts=instructions)
        pieces: list[str] = []
        size = 0
        async with model_request_stream(
            self._model,
            list(self._history(prompt)),
            model_settings=settings if prompt.may_call or not tools else settings | {"tool_choice": "none"},
            model_request_parameters=parameters,
            instrument=False,
        ) as stream:
            async for event in stream:
                match event:
                    case (
                        ai.PartStartEvent(part=ai.TextPart(content=text))
                        | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                    ) if text:
                        size += len(text)
                        if size > failures.MAX_REPLY_CHARACTERS:
                            raise failures.too_long()
                        pieces.append(text)
                        on_text(text)
            return stream.get(), "".join(pieces)

    def _history(self, prompt: ApiRequest) -> Iterator[ai.ModelMessage]:
        parts: list[ai.ModelRequestPart] = []
        marks = marked_messages(prompt.messages)
        names: dict[str, str] = {}
        for at, message in enumerate(prompt.messages):
            if message.role == "user":
                images = [ai.BinaryContent(it.content, media_type=it.media_type) for it in message.images]
                parts.append(ai.UserPromptPart([message.text, *images] if images else message.text))
            elif message.role == "tool":
                parts.append(ai.ToolReturnPart(names[message.call_id], message.text, message.call_id))
            else:
                if parts:
                    yield ai.ModelRequest(parts)
                parts = []
                names = {call.id: call.name for call in message.calls}
                yield self._response(message)
            if at in marks:
                parts.append(ai.UserPromptPart([ai.CachePoint()]))
        yield ai.ModelRequest(parts)

    def _response(self, message: Message) -> ai.ModelResponse:
        if kept := self._endpoint.own(message.extra).get("response"):
            [response] = ai.ModelMessagesTypeAdapter.validate_json(kept)
            assert isinstance(response, ai.ModelResponse)
            for part, call in zip(response.tool_calls, message.calls, strict=True):
                part.tool_name = call.name
                part.args = call.arguments
                part.tool_call_id = call.id
            return response
        parts: list[ai.ModelResponsePart] = [ai.TextPart(message.text)] if message.text else []
        parts += [ai.ToolCallPart(call.name, call.arguments, call.id) for call in message.calls]
        return ai.ModelResponse(parts)

    def _failed(self, error: Exception) -> Failed:
        if failure := failure_behind(error):
            return failures.not_reached(failure)
        if isinstance(error, errors.ModelHTTPError):
            return failures.refusal(self._endpoint, error.status_code, str(error.body), error.retry_after)
        detail = self._endpoint.redact(repr(error))[:1000]
        if type(error).__name__ in ("NoCredentialsError", "NoRegionError", "ProfileNotFound"):
            text = lazy("the model needs AWS credentials and a region (AWS_REGION), and they were not found")
            return Failed(Failure("denied", text, detail=detail))
        if isinstance(error, errors.ModelTimeoutError):
            return Failed(Failure("timeout", lazy("the model timed out"), detail=detail))
        if isinstance(error, errors.ModelConnectionError | errors.ModelEmptyResponseError):
            return failures.ended_early(detail)
        if isinstance(error, errors.ModelAPIError):
            return failures.refusal(self._endpoint, None, detail)
        return failures.unreadable(detail)

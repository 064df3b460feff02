"""A2A's operations, as the SDK calls them. The SDK's own handler, executor and task stores are not used."""

import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetExtendedAgentCardRequest,
    GetTaskRequest,
    ListTasksRequest,
    ListTasksResponse,
    Message,
    SendMessageRequest,
    SubscribeToTaskRequest,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatusUpdateEvent,
)
from a2a.utils import errors
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.proto_utils import parse_lenient, validate_proto_required_fields
from a2a.utils.task import (
    ListTasksCursor,
    apply_history_length,
    decode_list_tasks_cursor,
    encode_list_tasks_cursor,
    validate_history_length,
    validate_page_size,
)

from trunkline.a2a.server.calls import InboundCall
from trunkline.a2a.server.inbound import checked_id, is_from_adk
from trunkline.a2a.server.outbound import Update, bare_message, with_text_in_question
from trunkline.a2a.server.runs import stored_task
from trunkline.a2a.server.tasks import Feed, Tasks
from trunkline.core.errors import BadInput, TrunklineError
from trunkline.core.events import Json
from trunkline.identity.gate import ANONYMOUS
from trunkline.store import served_tasks as store

log = logging.getLogger(__name__)

_WORKING = TaskState.TASK_STATE_WORKING


@contextmanager
def _handling(params: Any, context: ServerCallContext) -> Iterator[InboundCall]:
    """Check the parameters, and keep any exception's text from the SDK, which would show it to the caller."""
    call: InboundCall = context.state["call"]
    try:
        message = getattr(params, "message", None)
        # The usual request needs no walk through every field of its schema, which is slow.
        if not (message and message.message_id and message.role and message.parts):
            validate_proto_required_fields(params)
        yield call
    except errors.A2AError:
        raise
    except BadInput as error:
        raise errors.InvalidParamsError(str(error)) from None
    except TrunklineError as error:
        call.refusal = error
        raise errors.InternalError(str(error)) from None
    except Exception:
        log.exception("An A2A request failed")
        raise errors.InternalError from None


class Handler(RequestHandler):
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task | Message:
        with _handling(params, context) as call:
            feed = await self._send(call, params)
            async with aclosing(feed.updates()) as updates:
                async for update in updates:
                    working = isinstance(update, TaskArtifactUpdateEvent) or update.status.state == _WORKING
                    if params.configuration.return_immediately or not working:
                        break
            task = feed.snapshot()
            # A caller that continues a task, or will poll for one, must see that task end.
            knows_task = params.message.task_id or params.configuration.return_immediately
            if not knows_task and (reply := bare_message(task)):
                return reply
            if call.is_from_agent_framework or any(map(is_from_adk, task.history)):
                task = with_text_in_question(task)
            return apply_history_length(task, params.configuration)

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update, None]:
        with _handling(params, context) as call:
            async with aclosing((await self._send(call, params)).updates()) as updates:
                async for update in updates:
                    if isinstance(update, Task):
                        update = apply_history_length(update, params.configuration)
                    yield _note_question(call, update)

    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update, None]:
        with _handling(params, context) as call:
            async with aclosing((await self._tasks.subscribe(call, params.id)).updates()) as updates:
                async for update in updates:
                    yield _note_question(call, update)

    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        with _handling(params, context) as call:
            validate_history_length(params)
            return apply_history_length(await self._tasks.get(call, params.id), params)

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        with _handling(params, context) as call:
            return await self._tasks.cancel(call, params.id)

    async def on_list_tasks(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        with _handling(params, context) as call:
            size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
            validate_page_size(size)
            validate_history_length(params)
            after = _position(params.page_token)
            context_id = checked_id(params.context_id)
            listed = ListTasksResponse(page_size=size)
            # Callers who did not say who they are cannot be told apart, so none is shown any task.
            if call.caller.asker == ANONYMOUS:
                return listed
            since = params.status_timestamp_after.ToMicroseconds() / 1e6
            filters: Json = {"context_id": context_id, "state": params.status, "since": since, "after": after}
            rows, listed.total_size = await self._tasks.database.read(
                lambda db: store.list_tasks(db, call.owner, limit=size + 1, **filters)
            )
            for row in rows[:size]:
                task = apply_history_length(stored_task(await self._tasks.current(call, row)), params)
                if not params.include_artifacts:
                    task.ClearField("artifacts")
                listed.tasks.append(task)
            if len(rows) > size:
                last = rows[size - 1]
                cursor = ListTasksCursor(round(last.status_at * 1e6) * 1000, last.id)
                listed.next_page_token = encode_list_tasks_cursor(cursor)
            return listed

    async def on_get_extended_agent_card(
        self, params: GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> AgentCard:
        with _handling(params, context) as call:
            if call.extended_card is None:
                raise errors.UnsupportedOperationError("This agent has no extended card.")
            return parse_lenient(await call.extended_card(), AgentCard())

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _send(self, call: InboundCall, params: SendMessageRequest) -> Feed:
        validate_history_length(params.configuration)
        if params.configuration.task_push_notification_config.url:
            raise errors.PushNotificationNotSupportedError
        return await self._tasks.send(call, params.message)


def _note_question(call: InboundCall, update: Update) -> Update:
    state = update.status.state if isinstance(update, TaskStatusUpdateEvent) else None
    call.asks = state == TaskState.TASK_STATE_INPUT_REQUIRED
    return update


def _position(token: str) -> tuple[float, str] | None:
    if not token:
        return None
    cursor = decode_list_tasks_cursor(token)
    if cursor is None or not 0 < (cursor.timestamp_ns or 0) < 2**63:
        raise errors.InvalidParamsError("The pageToken is not one that this agent gave.")
    return (cursor.timestamp_ns or 0) // 1000 / 1e6, checked_id(cursor.task_id)

"""An agent's events as an A2A task and its updates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson
from a2a.types import (
    Artifact,
    Message,
    Part,
    Role,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)
from google.protobuf.json_format import ParseDict

from trunkline.a2a.server.wording import worded_failure, worded_wait
from trunkline.core import events
from trunkline.core.answers import Answer
from trunkline.core.event_json import as_json
from trunkline.core.events import Event, Json
from trunkline.core.extensions import SIGNALS, approval_data
from trunkline.core.requests import new_id
from trunkline.core.text import well_formed

Update = Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent

MAX_DATA_DEPTH = 24
"""Protobuf reads 100 levels of messages, and each level of JSON takes three."""

_ANSWER = "answer"
_DIRECT_REPLY = "reply"
_FAILED_STATES = {"rejected": TaskState.TASK_STATE_REJECTED, "canceled": TaskState.TASK_STATE_CANCELED}


@dataclass(slots=True)
class _Chunk:
    """Text is held like this until it is sent, so that all that waits for a reader goes as one update."""

    text: str
    append: bool
    last: bool = False


class TaskWriter:
    """The answer to one message. Each reader keeps its own place in the updates, so none needs a queue.

    Google ADK's client keeps only the text of the last chunk, so `for_adk` that chunk restates the whole
    answer, data included. Others must not get it, since some join every chunk whatever `append` says.
    """

    def __init__(self, task: Task, for_adk: bool) -> None:
        self._for_adk = for_adk
        self.answer = Answer()
        self.status = task.status
        self._task = task
        self._artifact_id = new_id()
        self._artifact_name = _ANSWER
        self._prose: list[str] = []
        """The answer's text, less what goes as artifacts of its own."""
        self._attachments: list[tuple[Artifact, str]] = []
        """The other artifacts, each with how it reads in the answer's text."""
        self._updates: list[_Chunk | TaskStatusUpdateEvent | TaskArtifactUpdateEvent] = []

    def __len__(self) -> int:
        return len(self._updates)

    def add(self, event: Event) -> None:
        self.answer.add(event)
        match event:
            case events.Text() if event.delta:
                if self.status.state != TaskState.TASK_STATE_WORKING:
                    self.announce(new_status(self._task, TaskState.TASK_STATE_WORKING))
                if type(event) is not events.Text and not self._for_adk and (part := _part_for(event)):
                    self._attach(part, event.delta.strip())
                    return
                is_direct = type(event) is events.DirectReply and not self._prose
                self._artifact_name = _DIRECT_REPLY if is_direct else _ANSWER
                self._updates.append(_Chunk(event.delta, append=bool(self._prose)))
                self._prose.append(event.delta)
            case events.Replace():
                self._replace(event.text)
            case events.Question():
                question = event.text.strip()
                text = self.answer.text.rstrip()
                # The question belongs in the status, so it is taken out of the answer.
                if question and text.endswith(question):
                    self.add(events.Replace(text.removesuffix(question).rstrip()))
            case events.Progress() if not self.answer.sign_in:
                self.announce(new_status(self._task, TaskState.TASK_STATE_WORKING, event.text))
            case events.AgentData() if not self._for_adk:
                self._attach(_beside_text(event.value))
            case events.File():
                name = well_formed(event.name)
                self._attach(Part(raw=event.content, filename=name, media_type=event.media_type))

    def announce(self, status: TaskStatus) -> None:
        self.status = status
        self._updates.append(status_update(self._task, status))

    def announce_sign_in(self) -> None:
        """Report the state of an agent that waits for a sign-in with its stream open."""
        if self.answer.sign_in and self.status.state != TaskState.TASK_STATE_AUTH_REQUIRED:
            text = worded_wait(self.answer)
            self.announce(new_status(self._task, TaskState.TASK_STATE_AUTH_REQUIRED, text))

    def close_text(self) -> None:
        if any(self._prose):
            text = "".join(self._prose) if self._for_adk else ""
            self._updates.append(_Chunk(text, append=not self._for_adk, last=True))

    def snapshot(self) -> Task:
        task = Task()
        task.CopyFrom(self._task)
        task.status.CopyFrom(self.status)
        if text := "".join(self._prose):
            task.artifacts.append(self._text_artifact(text))
        task.artifacts.extend(artifact for artifact, _ in self._attachments)
        return task

    def updates(self, start: int, end: int) -> Iterator[Update]:
        for is_text, group in groupby(self._updates[start:end], lambda item: isinstance(item, _Chunk)):
            items: list[Any] = list(group)
            if not is_text:
                yield from items
                continue
            fresh = max((at for at, chunk in enumerate(items) if not chunk.append), default=0)
            text = "".join(chunk.text for chunk in items[fresh:])
            # Text that was taken back before this reader saw any of it is not sent at all.
            if text or items[fresh].append or any(isinstance(item, _Chunk) for item in self._updates[:start]):
                artifact = self._text_artifact(text)
                yield artifact_update(self._task, artifact, append=items[fresh].append, last=items[-1].last)

    def _attach(self, part: Part, reads_as: str = "") -> None:
        artifact = Artifact(artifact_id=new_id(), name=part.filename or "data", parts=[part])
        self._attachments.append((artifact, reads_as))
        self._updates.append(artifact_update(self._task, artifact, last=True))

    def _replace(self, text: str) -> None:
        """Data and links stay only if the new text still holds them."""
        before = self._attachments
        self._attachments = []
        for artifact, reads_as in before:
            if reads_as in text:
                text = text.replace(reads_as, "", 1)
                self._attachments.append((artifact, reads_as))
            else:
                self._updates.append(_retraction(self._task, artifact.artifact_id))
        self._prose = [text if text.strip() else ""]
        self._updates.append(_Chunk(self._prose[0], append=False))

    def _text_artifact(self, text: str) -> Artifact:
        parts = [Part(text=well_formed(text))]
        return Artifact(artifact_id=self._artifact_id, name=self._artifact_name, parts=parts)


def _part_for(event: events.Text) -> Part | None:
    if isinstance(event, events.FileLink):
        return Part(url=event.url, filename=well_formed(event.name), media_type=event.media_type)
    return _data_part(event.value) if isinstance(event, events.Data) else None


def _data_part(value: Any) -> Part | None:
    if not _fits_protobuf(value, MAX_DATA_DEPTH):
        return None
    part = Part(media_type="application/json")
    ParseDict({"data": value}, part)
    return part


def _beside_text(value: Any) -> Part:
    """Make a part of data that the answer's text covers. What protobuf would spoil goes as JSON text."""
    part = _data_part(value) or Part(text=orjson.dumps(value).decode(), media_type="application/json")
    part.metadata.update({SIGNALS: {"in_text": True}})
    return part


def _fits_protobuf(value: Any, depth: int) -> bool:
    """Protobuf's numbers are floats, which would round a long id."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_fits_protobuf(item, depth - 1) for item in items)
    return not isinstance(value, int) or abs(value) <= 2**53


def bare_message(task: Task) -> Message | None:
    """Return the answer with no task around it, if a `DirectReply` was all of it."""
    if task.status.state != TaskState.TASK_STATE_COMPLETED or len(task.artifacts) != 1:
        return None
    reply = task.artifacts[0]
    closing = task.status.message
    if reply.name != _DIRECT_REPLY or not reply.parts[0].text:
        return None
    return Message(
        message_id=reply.artifact_id,
        context_id=task.context_id,
        role=Role.ROLE_AGENT,
        parts=reply.parts,
        metadata=closing.metadata or None,
        extensions=closing.extensions,
    )


def with_text_in_question(task: Task) -> Task:
    """If a task waits for input, move the text that led to its question in front of that question.

    Given such a task, Google ADK reads only the artifacts, and Agent Framework only the status.
    """
    if task.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
        return task
    prose = [artifact for artifact in task.artifacts if artifact.name in (_ANSWER, _DIRECT_REPLY)]
    if prose:
        question = task.status.message.parts[0]
        question.text = f"{prose[-1].parts[0].text.rstrip()}\n\n{question.text}"
    for artifact in prose:
        task.artifacts.remove(artifact)
    return task


def status_update(task: Task, status: TaskStatus) -> TaskStatusUpdateEvent:
    return TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=status)


def artifact_update(
    task: Task, artifact: Artifact, *, append: bool = False, last: bool = False
) -> TaskArtifactUpdateEvent:
    return TaskArtifactUpdateEvent(
        task_id=task.id, context_id=task.context_id, artifact=artifact, append=append, last_chunk=last
    )


def _retraction(task: Task, artifact_id: str) -> TaskArtifactUpdateEvent:
    return artifact_update(task, Artifact(artifact_id=artifact_id, parts=[Part(text="")]))


def changes(before: Task, after: Task) -> Iterator[Update]:
    """Return the updates that lead from one stored state of a task to a later one."""
    known = {artifact.artifact_id: artifact for artifact in before.artifacts}
    for artifact in after.artifacts:
        old = known.pop(artifact.artifact_id, None)
        if old is None or not artifact.parts[0].text.startswith(old.parts[0].text):
            yield artifact_update(after, artifact)
        elif more := artifact.parts[0].text[len(old.parts[0].text) :]:
            addition = Artifact(artifact_id=old.artifact_id, parts=[Part(text=more)])
            yield artifact_update(after, addition, append=True)
    for artifact_id in known:
        yield _retraction(after, artifact_id)
    if after.status != before.status:
        yield status_update(after, after.status)


def new_status(task: Task, state: TaskState, text: str | None = None) -> TaskStatus:
    status = TaskStatus(state=state)
    status.timestamp.GetCurrentTime()
    if text is not None:
        ids: Json = {"message_id": new_id(), "task_id": task.id, "context_id": task.context_id}
        status.message.CopyFrom(Message(role=Role.ROLE_AGENT, parts=[Part(text=well_formed(text))], **ids))
    return status


def final_status(task: Task, answer: Answer, extensions: Sequence[str] = ()) -> TaskStatus:
    failure = answer.failure
    lines = [worded_wait(answer)]
    if failure:
        lines.insert(0, worded_failure(failure))
    # An action that still waits keeps its task open, even after a decision on it was refused.
    if answer.approvals and not (failure and failure.kind == "canceled"):
        state = TaskState.TASK_STATE_INPUT_REQUIRED
    elif failure:
        state = _FAILED_STATES.get(failure.kind, TaskState.TASK_STATE_FAILED)
        lines = lines[:1]
    elif answer.question:
        state = TaskState.TASK_STATE_INPUT_REQUIRED
    else:
        state = TaskState.TASK_STATE_AUTH_REQUIRED if answer.sign_in else TaskState.TASK_STATE_COMPLETED
    text = "\n\n".join(filter(None, lines))
    metadata = _metadata(answer, extensions)
    status = new_status(task, state, text if text or metadata else None)
    if metadata:
        status.message.metadata.update(_plain(metadata))
        status.message.extensions.extend(metadata)
    if state == TaskState.TASK_STATE_INPUT_REQUIRED:
        for approval in answer.approvals:
            status.message.parts.add().data.struct_value.update(_plain(approval_data(approval)))
    return status


def _metadata(answer: Answer, extensions: Sequence[str]) -> Json:
    payloads = defaultdict(list)
    for source in answer.sources:
        if source.uri in extensions:
            payloads[source.uri].append(source.payload)
    metadata: Json = {uri: found[0] if len(found) == 1 else found for uri, found in payloads.items()}
    signals: Json = {"tools": answer.tools} if answer.tools and SIGNALS in extensions else {}
    if answer.effects and SIGNALS in extensions:
        signals["effects"] = list(map(as_json, answer.effects))
    if failure := answer.failure:
        signals["failure"] = failure.kind
        if failure.kind == "context_full":
            signals["context_full"] = True
        elif failure.resendable:
            signals["transient"] = True
        if failure.retry_after is not None:
            signals["retry_after"] = failure.retry_after
    return metadata | {SIGNALS: signals} if signals else metadata


def _plain(value: Json) -> Any:
    return orjson.loads(orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS))

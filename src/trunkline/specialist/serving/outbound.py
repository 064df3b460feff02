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

from trunkline.core.answers import Answer
from trunkline.core.events import Event, Failure, File, Json, Progress, Question, Replace, Text
from trunkline.core.extensions import SIGNALS, approval_data
from trunkline.core.requests import new_id
from trunkline.specialist.serving.wording import worded_failure, worded_wait

Update = Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent

_FAILED_STATES = {"rejected": TaskState.TASK_STATE_REJECTED, "canceled": TaskState.TASK_STATE_CANCELED}


@dataclass(slots=True)
class _Chunk:
    """Text is held like this until it is sent, so that all that waits for a reader goes as one update."""

    text: str
    append: bool
    last: bool = False


class TaskWriter:
    """The answer to one message. Each reader keeps its own place in the updates, so none needs a queue."""

    def __init__(self, task: Task, extensions: Sequence[str]) -> None:
        self.answer = Answer()
        self.status = task.status
        self._task, self._extensions = task, extensions
        self._artifact_id = new_id()
        self._files: list[Artifact] = []
        self._updates: list[_Chunk | TaskStatusUpdateEvent | TaskArtifactUpdateEvent] = []
        self._has_text = False

    def __len__(self) -> int:
        return len(self._updates)

    def add(self, event: Event) -> None:
        self.answer.add(event)
        match event:
            case Text() if event.delta:
                if self.status.state != TaskState.TASK_STATE_WORKING:
                    self.announce(new_status(self._task, TaskState.TASK_STATE_WORKING))
                self._updates.append(_Chunk(event.delta, append=self._has_text))
                self._has_text = True
            case Replace():
                self._updates.append(_Chunk(event.text, append=False))
                self._has_text = True
            case Question() if (asked := event.text.strip()) and self.answer.text.rstrip().endswith(asked):
                # The question belongs in the status, so it is taken out of the answer.
                self.add(Replace(self.answer.text.rstrip().removesuffix(asked).rstrip()))
            case Progress() if not self.answer.sign_in:
                self.announce(new_status(self._task, TaskState.TASK_STATE_WORKING, event.text))
            case File():
                part = Part(raw=event.content, filename=_valid(event.name), media_type=event.media_type)
                self._files.append(Artifact(artifact_id=new_id(), name=part.filename, parts=[part]))
                self._updates.append(artifact_update(self._task, self._files[-1], last=True))

    def announce(self, status: TaskStatus) -> None:
        self.status = status
        self._updates.append(status_update(self._task, status))

    def announce_sign_in(self) -> None:
        """For an agent that waits for a sign-in with its stream open."""
        if self.answer.sign_in and self.status.state != TaskState.TASK_STATE_AUTH_REQUIRED:
            self.announce(
                new_status(self._task, TaskState.TASK_STATE_AUTH_REQUIRED, worded_wait(self.answer))
            )

    def close_text(self) -> None:
        if self.answer.text:
            self._updates.append(_Chunk("", append=True, last=True))

    def ending(self) -> TaskStatus:
        return final_status(self._task, self.answer, self._extensions)

    def snapshot(self) -> Task:
        task = Task()
        task.CopyFrom(self._task)
        task.status.CopyFrom(self.status)
        if text := self.answer.text:
            task.artifacts.append(self._text_artifact(text))
        task.artifacts.extend(self._files)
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

    def _text_artifact(self, text: str) -> Artifact:
        return Artifact(artifact_id=self._artifact_id, name="answer", parts=[Part(text=_valid(text))])


def status_update(task: Task, status: TaskStatus) -> TaskStatusUpdateEvent:
    return TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=status)


def artifact_update(
    task: Task, artifact: Artifact, *, append: bool = False, last: bool = False
) -> TaskArtifactUpdateEvent:
    return TaskArtifactUpdateEvent(
        task_id=task.id, context_id=task.context_id, artifact=artifact, append=append, last_chunk=last
    )


def changes(before: Task, after: Task) -> Iterator[Update]:
    """The updates that lead from one stored state of a task to a later one."""
    known = {artifact.artifact_id: artifact for artifact in before.artifacts}
    for artifact in after.artifacts:
        old = known.pop(artifact.artifact_id, None)
        if old is None or not artifact.parts[0].text.startswith(old.parts[0].text):
            yield artifact_update(after, artifact)
        elif more := artifact.parts[0].text[len(old.parts[0].text) :]:
            yield artifact_update(
                after, Artifact(artifact_id=old.artifact_id, parts=[Part(text=more)]), append=True
            )
    for taken_back in known:
        yield artifact_update(after, Artifact(artifact_id=taken_back, parts=[Part(text="")]))
    if after.status != before.status:
        yield status_update(after, after.status)


def new_status(task: Task, state: TaskState, text: str | None = None) -> TaskStatus:
    status = TaskStatus(state=state)
    status.timestamp.GetCurrentTime()
    if text is not None:
        said = Message(message_id=new_id(), role=Role.ROLE_AGENT, task_id=task.id, context_id=task.context_id)
        said.parts.add(text=_valid(text))
        status.message.CopyFrom(said)
    return status


def failed_status(task: Task, failure: Failure) -> TaskStatus:
    return final_status(task, Answer(failure=failure), ())


def final_status(task: Task, answer: Answer, extensions: Sequence[str]) -> TaskStatus:
    failure, lines = answer.failure, [worded_wait(answer)]
    if failure:
        lines.insert(0, worded_failure(failure))
    # An action that still waits keeps its task open, even after a decision on it was refused.
    if answer.approvals and not (failure and failure.kind == "canceled"):
        state = TaskState.TASK_STATE_INPUT_REQUIRED
    elif failure:
        state, lines = _FAILED_STATES.get(failure.kind, TaskState.TASK_STATE_FAILED), lines[:1]
    elif answer.question:
        state = TaskState.TASK_STATE_INPUT_REQUIRED
    else:
        state = TaskState.TASK_STATE_AUTH_REQUIRED if answer.sign_in else TaskState.TASK_STATE_COMPLETED
    text, metadata = "\n\n".join(filter(None, lines)), _metadata(answer, extensions)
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


def _valid(text: str) -> str:
    """Protobuf refuses a lone surrogate."""
    return text if text.isascii() else text.encode(errors="replace").decode()

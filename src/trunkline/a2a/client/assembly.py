"""One task's replies, turned into events: everything once, and in order."""

import re
from contextlib import suppress
from typing import Any

from trunkline.a2a.client.data import DataParts
from trunkline.a2a.client.draft import MIN_ECHO, AnswerDraft
from trunkline.a2a.client.extras import Extras
from trunkline.a2a.client.failures import failure_of_task
from trunkline.a2a.client.interrupts import Interrupt, interrupts_in_artifact, interrupts_in_message
from trunkline.a2a.client.marks import Mark, mark_of
from trunkline.a2a.client.notes import Notes, answer_in, is_sign_off, joined_parts
from trunkline.a2a.client.parts import Block, FilePart, Part, Preview, read_parts
from trunkline.a2a.client.replies import A2aReply, ReplyKind, State, id_in, read_reply, state_of
from trunkline.a2a.client.values import as_dict, as_list, clean, is_from_user, line, over_limit
from trunkline.core.errors import Failed
from trunkline.core.events import Accepted, Approval, Event, Json, Progress, Question, SignIn
from trunkline.core.requests import Request
from trunkline.core.translation import _, lazy
from trunkline.net.sse import SseEvent

MAX_APPROVALS = 50
MAX_QUESTION_CHARS = 20_000

_ID_KEYS = ("artifactId", "artifact_id", "id", "index")
_LANGGRAPH_SIGN_OFF = "Task completed successfully"
"""What LangGraph's server says of a task that is read back, whose answer is only in its history."""
_NO_SPACES = str.maketrans("", "", " \t\r\n")
_URL = re.compile(r"https?://[^\s<>\"'`)\]]{1,2000}")


class TaskAssembly:
    """The state of one task, built up from its replies. `take` gives the events that are new."""

    def __init__(self, request: Request) -> None:
        self.task_id: str | None = None
        self.state: State | None = None
        self.ending: list[Event] = []
        """What follows the answer: a failure, a question, a sign-in, or approvals."""
        self.replies = 0
        self.bare_messages = 0
        self.ends_on_message = False
        self.in_sync = True
        """This is false while updates may have been missed, so that what is appended cannot be placed."""
        self.stale_status: Any = None
        """The status that a resumed task waited in, until it is seen to have left it."""
        self.extras = Extras(request.extensions, self._emit)
        self.remarks: list[str | Block] = []
        """What we add to the answer ourselves."""
        self.data = DataParts()
        self._last_note: list[Part] = []
        self._context_id: str | None = None
        self._draft = AnswerDraft()
        self._notes = Notes()
        self._pending: list[Event | FilePart] = []
        self._closing_parts: list[Part] = []
        """The parts of the status message that the task settled with."""
        self._interrupts: list[Interrupt] = []
        self._artifact_marks: dict[str, Mark] = {}
        """The artifacts that began as thoughts or tool traffic. Their later chunks may have no mark."""
        self._history: list[Any] = []
        self._has_prose = False
        self._position = 0
        """This stands in for the id of an artifact that has none."""

    @property
    def settled(self) -> bool:
        return self.state not in (None, "working")

    def resume_from(self, task: Json) -> None:
        """Leave out what the task had produced before it asked its question."""
        self._snapshot(task)
        self._draft.forget()
        self.data.forget()
        self._pending.clear()
        self.extras.begin_turn()
        self.stale_status = task.get("status")
        self.state = None
        self._closing_parts = []
        self._history = []
        self._has_prose = False
        self._interrupts = []

    def feed(self, batch: list[SseEvent]) -> None:
        for name, data in batch:
            if (reply := read_reply(data, name)) and not self._extend_text(*reply):
                self.add(reply)

    def add(self, reply: A2aReply) -> None:
        kind, body = reply
        self.replies += 1
        self.ends_on_message = kind == "message"
        if kind == "artifact":
            self._identify(body, "taskId", "task_id", "id")
            if self.in_sync:
                self._artifact_update(body)
        elif kind == "message":
            self._message(body)
        elif kind == "status":
            self._identify(body, "taskId", "task_id", "id")
            self._status(body.get("status"), mark=mark_of(body))
        else:
            self._identify(body, "id")
            self._snapshot(body)
        self.extras.read_metadata(body)

    def take(self, *, final: bool = False) -> list[Event | FilePart]:
        """Return the events that have come about since the last call."""
        self._flush(final)
        out = self._pending
        self._pending = []
        return out

    def release(self) -> None:
        """Break the cycle through `extras`. Text does not set off the collector, so it would pile up."""
        del self.extras

    def conclude(self) -> None:
        """Work out the rest of the answer, and `ending`, from how the task settled."""
        text = joined_parts(self._closing_parts)
        if self.state in ("completed", "input"):
            self.data.close_with([] if self._interrupts else self._closing_parts)
        if self.state == "completed":
            self._close_with(text)
        elif self.state == "auth":
            self.ending = [self._sign_in()]
        elif self.state == "input":
            self.ending = self._waiting_for(text)
        elif self.state in ("failed", "rejected", "canceled"):
            produced = bool(self.extras.tools or self.extras.files or self._draft.text)
            self.ending = [failure_of_task(self.state, text, self.extras.signals, produced)]

    def announce_sign_in(self) -> None:
        self._flush()
        self._pending.append(self._sign_in())

    def _waiting_for(self, text: str) -> list[Event]:
        waits: list[Event] = [part for part in self._closing_parts if isinstance(part, Approval)]
        waits += [each.approval(self.task_id or "") for each in self._interrupts if each.tool]
        if len(waits) > MAX_APPROVALS:
            raise over_limit(lazy("it asked for more than {limit} approvals at once", limit=MAX_APPROVALS))
        questions = [each.prompt for each in self._interrupts if not each.tool]
        asked = "\n\n".join(filter(None, questions))
        # What the model said on the way is the answer so far. Some only list their interrupts there.
        has_answer = any(each.framework not in ("strands", "mastra") for each in self._interrupts)
        if (asked or waits) and has_answer:
            self._close_with(text)
        if questions or not waits:
            prompt = self._prompt(asked or text, _("It needs to know more, but did not say what."))
            waits.append(Question(prompt))
        return waits

    def _sign_in(self) -> SignIn:
        text = self._prompt(
            joined_parts(self._closing_parts), _("It needs you to sign in, but did not say where.")
        )
        found = _URL.search(text)
        return SignIn(text, found[0].rstrip(".,;") if found else None)

    def _prompt(self, text: str, otherwise: str) -> str:
        text = text.strip() or self._last_words()
        if text and self._draft.text.strip() == text:
            self._draft.clear()  # the question came as an artifact too
        return clean(text[:MAX_QUESTION_CHARS]) or otherwise

    def _last_words(self) -> str:
        """Return what the agent said last, for a task with no artifact and no closing message."""
        if self._draft.text:
            return ""
        words = answer_in(self._history) or self._notes.as_answer()
        last_said = read_parts(as_dict(self._history[-1])) if self._history else self._last_note
        if words and not self.data and joined_parts(last_said) in words:
            self.data.close_with(last_said)
        return words

    def _close_with(self, text: str) -> None:
        if text == _LANGGRAPH_SIGN_OFF and not self._has_prose:
            text = answer_in(self._history) or text
        if not text.strip():
            text = "" if self._has_prose or self.extras.files else self._last_words()
        elif self._has_prose:
            answer = self._draft.text.translate(_NO_SPACES)
            closing = text.translate(_NO_SPACES)
            if answer.endswith(closing) or (len(closing) >= MIN_ECHO and closing in answer):
                return
            if is_sign_off(text):
                self._emit(Progress(line(text, 200)))
                return
            if answer and answer in closing:
                self._draft.clear()
        if text:
            self._draft.put("\0closing", [text])

    def _identify(self, body: Json, *task_keys: str) -> None:
        if self.task_id and self._context_id:
            return
        context_id = self._context_id or id_in(body, "contextId", "context_id", "sessionId")
        task_id = self.task_id or id_in(body, *task_keys)
        if (context_id, task_id) != (self._context_id, self.task_id):
            self._context_id = context_id
            self.task_id = task_id
            self._pending.append(Accepted(context_id, task_id))

    def _artifact_update(self, update: Json) -> None:
        artifact = as_dict(update.get("artifact"))
        append = update.get("append") or artifact.get("append")
        last = bool(update.get("lastChunk") or update.get("last_chunk"))
        mark = mark_of(update) if "metadata" in update else None
        key = _key_of(artifact, self._position)
        if not append:
            self._artifact_marks.pop(key, None)
        parts = self._artifact_parts(artifact, mark or self._artifact_marks.get(key))
        content = self._content(parts)
        if not append and (own_mark := mark_of(artifact)) in ("thought", "tool"):
            self._artifact_marks[key] = own_mark
        if previews := [part for part in content if isinstance(part, Preview)]:
            self._draft.preview(key, list(previews))
            return
        if content:
            self._draft.drop_preview()
        if append:
            self._draft.append(key, content, last)
            self.data.add(key, parts, append=True)
            return
        if content and artifact.keys().isdisjoint(_ID_KEYS) and self._draft.would_lose(key, content):
            self._position += 1
        key = _key_of(artifact, self._position)
        self._draft.put(key, content, line(artifact.get("name"), 100))
        self.data.add(key, parts)

    def _extend_text(self, kind: ReplyKind, update: Json) -> bool:
        """Append a chunk that is only more text, as most of a stream is. Return False for any other reply."""
        if kind != "artifact" or not (self.in_sync and self.task_id and self._context_id):
            return False
        try:
            artifact = update["artifact"]
            [part] = artifact["parts"]
            key = artifact["artifactId"]
            text = part["text"]
        except (KeyError, TypeError, ValueError):
            return False
        if not update.get("append") or update.get("lastChunk") or update.get("last_chunk"):
            return False
        if "metadata" in update or "metadata" in artifact or "metadata" in part:
            return False
        if not (type(key) is type(text) is str and self._draft.extend(key, text)):
            return False
        self.replies += 1
        self.ends_on_message = False
        return True

    def _snapshot(self, task: Json) -> None:
        status = task.get("status")
        stale = self.stale_status is not None and _is_same_wait(status, self.stale_status)
        working = stale or state_of(status) == "working"
        self._history = [] if working else as_list(task.get("history"))
        self.in_sync = True
        for index, artifact in enumerate(map(as_dict, as_list(task.get("artifacts")))):
            parts = self._artifact_parts(artifact)
            content = [part for part in self._content(parts) if not isinstance(part, Preview)]
            if content and not working:
                self._draft.drop_preview()
            name = line(artifact.get("name"), 100)
            key = _key_of(artifact, index)
            if self._draft.put(key, content, name, may_lag=working):
                self.data.add(key, parts)
            else:
                self.in_sync = False
        if stale:
            self.state = "working"  # it has not yet taken up the reply to its question
        else:
            self._status(status, polled=True)

    def _status(self, status: Any, polled: bool = False, mark: Mark | None = None) -> None:
        state = state_of(status)
        has_ended = self.state in ("completed", "failed", "rejected", "canceled")
        if has_ended and state == "working" and not polled:
            return  # a late note
        self.stale_status = None
        message = as_dict(status).get("message") or as_dict(status).get("update")
        if message or state != self.state:
            self._closing_parts = []
        self.state = state
        if not message:
            return
        message = {"parts": [message]} if isinstance(message, str) else as_dict(message)
        if is_from_user(message):
            return  # some servers echo the request
        if state == "working":
            self._note(self.extras.parts_of(message, mark), polled)
            return
        self._closing_parts = self.extras.parts_of(message)
        if state == "input":
            self._interrupts = interrupts_in_message(message) or self._interrupts

    def _note(self, parts: list[Part], polled: bool = False) -> None:
        self._last_note = parts
        if note := self._notes.add(joined_parts(parts), polled=polled):
            self._emit(Progress(note))

    def _message(self, message: Json) -> None:
        if is_from_user(message) and self.state:
            return
        if self.state == "working" and not self.stale_status:
            self._note(self.extras.parts_of(message))
            return
        self._identify(message)
        self.bare_messages += 1
        self.stale_status = None
        if self.state == "working":
            self.state = None
        whole = self.extras.parts_of(message)
        self.data.add("\0message", whole, append=True)
        parts = self._content(whole)
        if len(parts) > 1:
            parts = [joined_parts(list(parts))]
        self._draft.append("\0message", parts, last=True)

    def _artifact_parts(self, artifact: Json, mark: Mark | None = None) -> list[Part]:
        if interrupts := interrupts_in_artifact(artifact):
            self._interrupts = interrupts
            return []
        return self.extras.parts_of(artifact, mark)

    def _content(self, parts: list[Part]) -> list[str | Block]:
        content = [part for part in parts if isinstance(part, str | Block)]
        self._has_prose = self._has_prose or any(isinstance(part, str) for part in content)
        return content

    def _emit(self, event: Event | FilePart) -> None:
        if isinstance(event, FilePart):
            self._flush()
        self._pending.append(event)

    def _flush(self, final: bool = False) -> None:
        if final and self.remarks:
            with suppress(Failed):
                self._draft.put("\0remarks", self.remarks)
        if change := self._draft.flush(final=final):
            self._pending.append(change)


def _is_same_wait(status: Any, before: Any) -> bool:
    """On taking up a reply, SDKs move the question out of the status before the state changes."""
    text = as_dict(status).get("message")
    return state_of(status) == state_of(before) and (not text or text == as_dict(before).get("message"))


def _key_of(artifact: Json, position: int) -> str:
    named = id_in(artifact, *_ID_KEYS)
    return named or f"{line(artifact.get('name'), 100)}#{position}"

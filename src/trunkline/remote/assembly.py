"""One task's replies, turned into events: everything once, and in order."""

import re
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import (
    Accepted,
    Approval,
    CallEnded,
    Event,
    Json,
    Progress,
    Question,
    SignIn,
    Source,
)
from trunkline.core.extensions import SIGNALS
from trunkline.core.requests import Request, whole_numbers
from trunkline.remote.draft import Draft
from trunkline.remote.failures import of_task
from trunkline.remote.notes import Notes, answer_in, is_sign_off, joined_parts
from trunkline.remote.parts import Attachment, Block, Part, ToolUse, read_parts
from trunkline.remote.replies import Reply, State, id_in, state_of
from trunkline.remote.values import as_dict, as_list, clean, line, over_limit, tidy

MAX_FILES = 50
MAX_FILE_BYTES = 20 * 2**20
MAX_EXTRAS = 200
"""Of tools' names, approvals and extensions' payloads, together."""
MAX_PAYLOAD_BYTES = 2 * 2**20
MAX_QUESTION_CHARS = 20_000

_URL = re.compile(r"https?://[^\s<>\"'`)\]]{1,2000}")


class Assembly:
    def __init__(self, request: Request) -> None:
        self.task_id: str | None = None
        self.ending: Event | None = None
        self.replies = 0
        self.unmoved: Any = None
        """The status that a resumed task waited in, until it is seen to have left it."""
        self.state: State | None = None
        self.in_step = True
        """False while updates may have been missed, so that what is appended cannot be placed."""
        self.bare_messages = 0
        self.file_room = MAX_FILE_BYTES
        self._context_id: str | None = None
        self._uris = request.extensions
        self._draft = Draft()
        self._notes = Notes()
        self._out: list[Event | Attachment] = []
        self._seen: set[Any] = set()
        self._files = 0
        self._remarks: list[str | Block] = []
        self._payload_room = MAX_PAYLOAD_BYTES
        self._said: list[Part] = []
        """The parts of the status message that the task settled with."""
        self._history: list[Any] = []
        self._signals: Json = {}
        self._has_prose = False
        self._acted = False

    @property
    def settled(self) -> bool:
        return self.state not in (None, "working")

    def resume_from(self, task: Json) -> None:
        """Leave out what the task had produced before it asked its question."""
        self._snapshot(task)
        self._draft.forget()
        self._out.clear()
        self._history, self.task_id, self._context_id = [], None, None
        self.unmoved = task.get("status")
        self._seen = {key for key in self._seen if not isinstance(key, ToolUse | str)}
        self.state, self._said, self._signals, self._has_prose, self._acted = None, [], {}, False, False

    def add(self, reply: Reply) -> None:
        kind, body = reply
        self.replies += 1
        if kind == "artifact":
            if self.task_id is None or self._context_id is None:
                self._identify(body, "taskId", "task_id", "id")
            if self.in_step:
                self._artifact_update(body)
        elif kind == "message":
            self._message(body)
        elif kind == "status":
            self._identify(body, "taskId", "task_id", "id")
            self._status(body.get("status"))
        else:
            self._identify(body, "id")
            self._snapshot(body)
        if "metadata" in body:
            self._metadata(body)

    def take(self, *, final: bool = False) -> list[Event | Attachment]:
        """What there is to tell since the last time."""
        self._flush(final)
        out, self._out = self._out, []
        return out

    def mention(self, remark: str) -> None:
        """Add a remark of our own to the answer."""
        self._remarks.append(Block(remark))

    def conclude(self) -> None:
        """Work out the rest of the answer, and `ending`, from how the task settled."""
        said = joined_parts(self._said)
        if self.state == "completed":
            self._close_with(said)
        elif self.state == "auth":
            self.ending = self._sign_in()
        elif self.state == "input" and not any(isinstance(part, Approval) for part in self._said):
            self.ending = Question(self._prompt(said, "It needs more information, but did not say what."))
        elif self.state in ("failed", "rejected", "canceled"):
            self.ending = of_task(self.state, said, self._signals, self._acted or bool(self._draft.text))

    def announce_sign_in(self) -> None:
        self._flush()
        self._out.append(self._sign_in())

    def _sign_in(self) -> SignIn:
        text = self._prompt(joined_parts(self._said), "It needs you to sign in, but did not say where.")
        found = _URL.search(text)
        return SignIn(text, found[0].rstrip(".,;") if found else None)

    def _prompt(self, said: str, otherwise: str) -> str:
        said = said.strip() or self._unsaid()
        if said and self._draft.text.strip() == said:
            self._draft.clear()  # the question came as an artifact too
        return clean(said[:MAX_QUESTION_CHARS]) or otherwise

    def _unsaid(self) -> str:
        """What the agent said last, for a task with no artifact and no closing message."""
        if self._draft.text:
            return ""
        return answer_in(self._history) or self._notes.as_answer()

    def _close_with(self, said: str) -> None:
        if not said.strip():
            said = "" if self._has_prose or self._files else self._unsaid()
        elif self._has_prose:
            answer, closing = "".join(self._draft.text.split()), "".join(said.split())
            if closing in answer:
                return
            if is_sign_off(said):
                self._tell(Progress(line(said, 200)))
                return
            if answer and answer in closing:
                self._draft.clear()
        if said:
            self._draft.put("\0closing", [said])

    def _identify(self, body: Json, *task_keys: str) -> None:
        if self.task_id and self._context_id:
            return
        context_id = self._context_id or id_in(body, "contextId", "context_id", "sessionId")
        task_id = self.task_id or id_in(body, *task_keys)
        if (context_id, task_id) != (self._context_id, self.task_id):
            self._context_id, self.task_id = context_id, task_id
            self._out.append(Accepted(context_id, task_id))

    def _artifact_update(self, update: Json) -> None:
        artifact = as_dict(update.get("artifact"))
        key, parts = artifact.get("artifactId"), artifact.get("parts")
        append = update.get("append") or artifact.get("append")
        last = bool(update.get("lastChunk") or update.get("last_chunk"))
        if append and not last and type(parts) is list and len(parts) == 1 and "metadata" not in artifact:
            part = parts[0]
            text = part.get("text") if type(part) is dict and "metadata" not in part else None
            if type(text) is str and type(key) is str and self._draft.extend(key, text):
                return
        key = _key_of(artifact, 0)
        if append:
            self._draft.append(key, self._content(artifact), last)
        else:
            self._draft.put(key, self._content(artifact))

    def _snapshot(self, task: Json) -> None:
        status = task.get("status")
        stale = self.unmoved is not None and _same_wait(status, self.unmoved)
        working = stale or state_of(status) == "working"
        self._history = [] if working else as_list(task.get("history"))
        self.in_step = True
        for index, artifact in enumerate(map(as_dict, as_list(task.get("artifacts")))):
            if not self._draft.put(_key_of(artifact, index), self._content(artifact), may_lag=working):
                self.in_step = False
        if stale:
            self.state = "working"  # it has not yet taken up the reply to its question
        else:
            self._status(status, polled=True)

    def _status(self, status: Any, polled: bool = False) -> None:
        state = state_of(status)
        if state == "working" and self.state in ("completed", "failed", "rejected", "canceled"):
            return
        self.unmoved = None
        message = as_dict(status).get("message") or as_dict(status).get("update")
        if message or state != self.state:
            self._said = []
        self.state = state
        if not message:
            return
        message = {"parts": [message]} if isinstance(message, str) else as_dict(message)
        if message.get("role") in ("user", "ROLE_USER"):
            return  # some servers echo the request
        parts = self._extras(message)
        if state != "working":
            self._said = parts
        else:
            self._note(parts, polled)

    def _note(self, parts: list[Part], polled: bool = False) -> None:
        if note := self._notes.add(joined_parts(parts), polled=polled):
            self._tell(Progress(note))

    def _message(self, message: Json) -> None:
        if message.get("role") in ("user", "ROLE_USER") and self.state:
            return
        if self.state == "working" and not self.unmoved:
            self._note(self._extras(message))
            return
        self._identify(message)
        self.bare_messages += 1
        self.unmoved = None
        if self.state == "working":
            self.state = None
        parts = self._content(message)
        if len(parts) > 1:
            parts = [joined_parts(list(parts))]
        self._draft.append("\0message", parts, last=True)

    def _content(self, holder: Json) -> list[str | Block]:
        content = [part for part in self._extras(holder) if isinstance(part, str | Block)]
        self._has_prose = self._has_prose or any(isinstance(part, str) for part in content)
        return content

    def _extras(self, holder: Json) -> list[Part]:
        """Read the parts, and pass on all in them that is not text."""
        parts = read_parts(holder)
        for part in parts:
            if isinstance(part, Attachment):
                self._attach(part)
            elif isinstance(part, ToolUse):
                self._used(part.name)
            elif isinstance(part, Approval) and self._is_new(f"{part.id} {part.digest}"[-200:]):
                self._spend(len(orjson.dumps(part)))
                self._tell(part)
        if "metadata" in holder:
            self._metadata(holder)
        return parts

    def _spend(self, size: int) -> None:
        self._payload_room -= size
        if self._payload_room < 0:
            raise over_limit(f"it sent over {MAX_PAYLOAD_BYTES >> 20} MB beside its answer")

    def _attach(self, file: Attachment) -> None:
        content = file.content if isinstance(file.content, bytes) else file.content.encode(errors="replace")
        key = (file.name, blake2b(content).digest())
        if key in self._seen:
            return
        self._seen.add(key)
        self._files, self._acted = self._files + 1, True
        self.file_room -= len(content)
        if self._files > MAX_FILES or self.file_room < 0:
            raise over_limit(
                f"its files were over the limit of {MAX_FILES} files or {MAX_FILE_BYTES >> 20} MB"
            )
        self._tell(file)

    def _used(self, tool: str) -> None:
        self._acted = True
        if tool and self._is_new(ToolUse(tool)):
            self._tell(CallEnded("", tool, "completed"))

    def _metadata(self, holder: Json) -> None:
        metadata = as_dict(holder["metadata"])
        if signals := as_dict(metadata.get(SIGNALS)):
            self._signals = signals
            for tool in as_list(signals.get("tools"))[:MAX_EXTRAS]:
                self._used(line(tool, 100))
        for uri in self._uris:
            for written in as_list(metadata.get(uri))[:MAX_EXTRAS]:
                self._source(uri, written)

    def _source(self, uri: str, written: Any) -> None:
        """A payload past a limit is passed on as None, which no schema accepts, so the hub counts it."""
        payload, encoded = None, b""
        with suppress(Failed):
            payload = whole_numbers(tidy(written))
            encoded = orjson.dumps(payload, option=orjson.OPT_SORT_KEYS)
        if self._is_new((uri, blake2b(encoded).digest())):
            fits = len(encoded) <= self._payload_room
            self._payload_room -= len(encoded) if fits else 0
            self._tell(Source(uri, payload if fits else None))

    def _is_new(self, key: Any) -> bool:
        if key in self._seen or len(self._seen) - self._files >= MAX_EXTRAS:
            return False
        self._seen.add(key)
        return True

    def _tell(self, event: Event | Attachment) -> None:
        if isinstance(event, Attachment):
            self._flush()
        self._out.append(event)

    def _flush(self, final: bool = False) -> None:
        if final and self._remarks:
            with suppress(Failed):
                self._draft.put("\0remarks", self._remarks)
        if change := self._draft.flush(final=final):
            self._out.append(change)


def _same_wait(status: Any, before: Any) -> bool:
    """On taking up a reply, SDKs move the question out of the status before the state changes."""
    said = as_dict(status).get("message")
    return state_of(status) == state_of(before) and (not said or said == as_dict(before).get("message"))


def _key_of(artifact: Json, position: int) -> str:
    return id_in(artifact, "artifactId", "artifact_id", "id", "index") or line(
        artifact.get("name"), 100
    ) + str(position or "")

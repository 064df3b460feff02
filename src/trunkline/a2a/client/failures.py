"""Whatever went wrong over there, as a class and a safe text. The agent's own words stay in `detail`."""

import re
from dataclasses import replace
from typing import Any

from trunkline.a2a.client.values import as_dict, line
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.failures import Failure, FailureKind
from trunkline.core.translation import lazy

MAX_DETAIL = 2000
MAX_RETRY_AFTER = 86_400

_CONTEXT_FULL = re.compile(
    r"context[ _-]?(length|window|size|limit)[ _-]?(is |was |has been )?(exceeded|full|reached|overflow)"
    r"|maximum context length|exceeds? (the )?(\S+ ){0,3}context (window|length|size|limit)"
    r"|(prompt|input) is too long|input token count.{0,40}exceeds|context[ _]?overflow"
    r"|maximum prompt length|reduce the length of the messages",
    re.IGNORECASE,
)
_TRANSIENT = re.compile(
    r"rate[ _-]?limit|too many requests|resource[ _]exhausted|overloaded|throttl|try again later"
    r"|(temporarily|service)[ _]?unavailable|\b503 unavailable"
    r"|\b(status|code|http|error)\W{0,4}(429|503|529)\b",
    re.IGNORECASE,
)
_TEXTS: dict[FailureKind, str] = {
    "failed": lazy("it reported that its task failed"),
    "rejected": lazy("it rejected the request"),
    "canceled": lazy("its task was canceled before it finished"),
    "busy": lazy("it is busy or briefly unavailable"),
    "context_full": lazy("its context window is full"),
    "denied": lazy("it refused the credentials, or needs some"),
    "timeout": lazy("it reported that its work timed out"),
    "limit": lazy("it ran out of its budget for one request"),
    "too_large": lazy("it reported that something was too large for it"),
    "disconnected": lazy("it was interrupted, so the outcome is unknown"),
}
_RPC_ERRORS: dict[int, tuple[FailureKind, str]] = {
    -32700: ("protocol", lazy("it could not read the request")),
    -32600: ("protocol", lazy("it did not understand the request")),
    -32601: ("protocol", lazy("it does not know the method that was called")),
    -32602: ("rejected", lazy("it refused the request as invalid")),
    -32001: ("failed", lazy("it does not know the task")),
    -32004: ("rejected", lazy("it does not support this operation")),
    -32005: ("rejected", lazy("it does not accept this type of content")),
    -32008: ("rejected", lazy("it requires an extension that is not known here")),
    -32009: ("protocol", lazy("it does not support this version of A2A")),
}
# HTTP+JSON names the same errors in words.
_REASONS = {
    "TASK_NOT_FOUND": -32001,
    "UNSUPPORTED_OPERATION": -32004,
    "CONTENT_TYPE_NOT_SUPPORTED": -32005,
    "EXTENSION_SUPPORT_REQUIRED": -32008,
    "VERSION_NOT_SUPPORTED": -32009,
}
# Envoy, and so Istio, answers 503 also when the agent hung up after it had got the request.
_CUT_OFF_UPSTREAM = re.compile(r"reset reason: (connection termination|(remote|local) reset|protocol error)")
_STALE_TASK = re.compile(
    r"\btask.{0,120}(terminal|not[ _]found|does not exist|already|completed|finished|cannot be modified)"
    r"|(unknown|no such) task",
    re.IGNORECASE,
)
_CONVERSATION = r"(context|session|thread|conversation)(?![ _-]?(length|window|size|token|cookie))"
_LOST_CONTEXT = re.compile(
    rf"(unknown|invalid|expired|unrecogni[sz]ed|no such|(not|n't) find( the| a)?)[ _]{_CONVERSATION}"
    rf"|{_CONVERSATION}[^.{{}}]{{0,120}}?"
    r"(not[ _]?(found|known|recogni[sz]ed)|(not|n't|no longer) exist|expired|is (unknown|invalid))"
    rf"|no {_CONVERSATION}\S* (found|with|for)"
    # Strands takes nothing more in a context whose question was left unanswered.
    r"|awaiting an interrupt response",
    re.IGNORECASE,
)
_NAMES_CONTEXT_ID = re.compile(r"context[ _-]?id", re.IGNORECASE)


class ErrorReply(Failed):
    """The agent answered a call with an error: a JSON-RPC `code`, an HTTP `status`, or both."""

    def __init__(self, failure: Failure, code: int | None, http_status: int) -> None:
        super().__init__(failure)
        self.code = code
        self.http_status = http_status

    @property
    def stale_task(self) -> bool:
        """Return whether the agent says that the task has ended, or was never its own."""
        if self.code == -32001:
            return True
        about_the_request = self.code in (-32004, -32600, -32602) or self.http_status in (400, 404, 409, 410)
        return about_the_request and _STALE_TASK.search(self.failure.detail) is not None

    @property
    def wrong_dialect(self) -> bool:
        """Return whether the call was not understood, so that nothing ran."""
        if self.code is not None:
            return self.code in (-32600, -32601, -32009)
        return self.http_status in (404, 405, 501)

    @property
    def blames_request(self) -> bool:
        """Return whether the agent found fault with the call, rather than failing at work on it."""
        is_internal = self.http_status >= 500 or self.code in (-32603, -32000)
        return not is_internal and bool(self.code or self.http_status >= 400)

    @property
    def unsupported(self) -> bool:
        return self.code == -32004 or self.wrong_dialect


def lost_context(failure: Failure, context_id: str | None, *, refused: bool) -> Failure:
    """Return the failure as `context_lost`, if the agent says that it does not know the context.

    Work that had begun may have lost some session of its own, so unless the call was `refused` outright,
    the words must name this context.
    """
    text = failure.detail
    if not context_id or failure.kind not in ("failed", "rejected", "protocol"):
        return failure
    if _LOST_CONTEXT.search(text) and (refused or context_id in text or _NAMES_CONTEXT_ID.search(text)):
        return Failure(
            "context_lost", lazy("it no longer knows this conversation"), retryable=True, detail=text
        )
    return failure


def protocol_error(what: str, raw: bytes = b"") -> Failed:
    return Failed(Failure("protocol", what, detail=line(raw[:MAX_DETAIL].decode(errors="replace"), 500)))


def _gateway_failure(status: int) -> Failure:
    if status == 504:
        text = lazy(
            "a gateway in front of it timed out (HTTP {status}), and the request may have arrived",
            status=status,
        )
    else:
        text = lazy(
            "a gateway in front of it failed (HTTP {status}), and the request may have arrived", status=status
        )
    return Failure("gateway", text, retryable=True)


def failure_of_status(status: int, retry_after: float | None = None) -> Failure:
    if status in (429, 503):
        wait = retry_after and min(retry_after, MAX_RETRY_AFTER)
        return Failure(
            "busy",
            lazy("{cause} (HTTP {status})", cause=_TEXTS["busy"], status=status),
            True,
            wait,
            resendable=True,
        )
    if status in (502, 504):
        return _gateway_failure(status)
    if status in (401, 403):
        return Failure("denied", lazy("{cause} (HTTP {status})", cause=_TEXTS["denied"], status=status))
    if status == 413:
        return Failure("too_large", lazy("the request was too large for it (HTTP 413)"))
    if 300 <= status < 400:
        return Failure(
            "protocol", lazy("it redirected the call (HTTP {status}), which is not followed", status=status)
        )
    if status in (404, 405):
        return Failure("protocol", lazy("no agent answers at its endpoint (HTTP {status})", status=status))
    kind: FailureKind = "failed" if status >= 500 else "rejected"
    return Failure(
        kind, lazy("it answered with an error (HTTP {status})", status=status), retryable=status >= 500
    )


def error_reply(body: Any, raw: bytes, status: int = 200, retry_after: float | None = None) -> ErrorReply:
    """Classify a reply that is an error. `body` is its JSON, if it has any."""
    error = as_dict(as_dict(body).get("error") or body)
    text = raw[: MAX_DETAIL * 4].decode(errors="replace")
    code = error.get("code")
    if type(code) is not int or code >= 0:
        if status == 200 and type(code) is int and 400 <= code < 600:
            # It came in the body, so the work may have begun.
            failure = replace(failure_of_status(code), resendable=False)
            return ErrorReply(_with_known_cause(failure, text), None, code)
        code = next((number for reason, number in _REASONS.items() if reason in text), None)
    if status in (401, 403, 429, 502, 503, 504) or (code is None and status != 200):
        was_cut_off = _CUT_OFF_UPSTREAM.search(text)
        failure = _gateway_failure(status) if was_cut_off else failure_of_status(status, retry_after)
        if failure.kind in ("busy", "gateway", "denied"):
            return ErrorReply(replace(failure, detail=line(text, MAX_DETAIL)), None, status)
    else:
        kind, words = _RPC_ERRORS.get(code or 0, ("failed", lazy("it failed with an error of its own")))
        failure = Failure(
            kind,
            lazy("{cause} (error {code})", cause=words, code=code) if code else words,
            retryable=kind == "failed",
        )
    return ErrorReply(_with_known_cause(failure, text), code, status)


def _with_known_cause(failure: Failure, text: str) -> Failure:
    """Look for a well-known cause in what the agent said."""
    detail = line(text, MAX_DETAIL)
    # A stack trace gives its cause last.
    ends = f"{text[: MAX_DETAIL * 2]} {text[-MAX_DETAIL:]}"
    if _CONTEXT_FULL.search(ends):
        return Failure("context_full", _TEXTS["context_full"], retryable=True, detail=detail)
    if failure.kind == "failed" and _TRANSIENT.search(ends):
        return Failure("busy", _TEXTS["busy"], retryable=True, detail=detail)
    return replace(failure, detail=detail)


def failure_of_task(state: FailureKind, text: str, signals: Json, produced: bool) -> Failure:
    """Classify a task that ended failed, rejected or canceled."""
    detail = line(text, MAX_DETAIL)
    if signals.get("context_full") is True:
        return Failure("context_full", _TEXTS["context_full"], retryable=True, detail=detail)
    if signals.get("transient") is True:
        wait = signals.get("retry_after")
        wait = min(wait, MAX_RETRY_AFTER) if isinstance(wait, int | float) and wait >= 0 else None
        return Failure("busy", _TEXTS["busy"], True, wait, resendable=not produced, detail=detail)
    if signals.get("failure") == "denied":
        # The request did arrive, and the credentials that were refused are the agent's own.
        return Failure(
            "failed", lazy("its model, or another service that it needs, refused it"), detail=detail
        )
    for kind, wording in _TEXTS.items():
        if signals.get("failure") == kind:
            return Failure(kind, wording, detail=detail)
    failure = Failure(state, _TEXTS[state], detail=detail)
    return failure if state == "canceled" else _with_known_cause(failure, text)

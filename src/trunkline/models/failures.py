"""What a model's server said went wrong, as a failure that is safe to show."""

import re
from dataclasses import replace

from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.models.providers import Endpoint

MAX_REPLY_CHARACTERS = 4 * 2**20

NAMED_WINDOW = (
    r"(?:(?:context (?:length|size|window)|maximum (?:model|prompt) length)(?: is| of| only)* \(?"
    r"|n_ctx\W+|tokens allowed \(|tokens > |too long and exceeds limit of |model token limit: "
    r"|input length should be \[1, )(\d{3,9})|(\d{3,9}) maximum context length"
)
_CONTEXT_FULL = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input)( \([^)]*\))? is too long"
    r"|maximum (model|prompt) length|model token limit|range of input length"
    r"|input token count.{0,40}exceeds|too many (input |total text )(tokens|bytes)",
    re.I,
)
# Groq, Ollama and llama.cpp say this of the model's own output, and quote it. Another try may go better.
_BOTCHED_CALL = re.compile(
    r"tool_use_failed|output_parse_failed|error parsing tool call|Failed to parse input at pos"
)
_BAD_KEY = re.compile(r"API key not valid|pass a valid API key")  # Gemini says so with a 400
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low")
_FILTERED = re.compile(r"content_filter|content_policy_violation")
NO_TOOLS = re.compile(r"does not support tools|enable-auto-tool-choice|requires --jinja")
_BUSY = re.compile(r"overloaded|rate.?limit|throttling|unavailable|server.?error|api_error|exhausted", re.I)


class Refusal(Failed):
    """The server answered, but not with a reply. What it said may show what to change."""

    def __init__(self, failure: Failure, status: int | None = None, said: str = "") -> None:
        super().__init__(failure)
        self.http_status = status
        self.said = said

    @property
    def is_bad_request(self) -> bool:
        is_rejected = self.http_status in (400, 422) and self.failure.kind == "rejected"
        return is_rejected and not NO_TOOLS.search(self.said)

    @property
    def is_botched_call(self) -> bool:
        return bool(_BOTCHED_CALL.search(self.said))

    def search(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.said, re.I)


def refusal(endpoint: Endpoint, status: int | None, said: str, retry_after: float | None = None) -> Refusal:
    """`status` is None for an error in mid-stream. The server's own words go only to the operator."""
    code = f" (HTTP {status})" if status else ""
    said = endpoint.redact(said)[:4000]
    if status == 401 or _BAD_KEY.search(said):
        # Providers quote parts of a wrong key, so even the operator's log gets none of this one.
        return Refusal(
            Failure("denied", lazy("the model's server refused the key{code}", code=code)), 401, said
        )
    if status == 403:
        failure = Failure("denied", lazy("the model's server refused access{code}", code=code))
    elif _BOTCHED_CALL.search(said):
        failure = Failure("failed", lazy("the model wrote a tool call that its server could not read"), True)
    elif status == 402 or _NO_CREDIT.search(said):
        failure = Failure("denied", lazy("the model's account is out of credit or quota{code}", code=code))
    elif status != 429 and (status == 413 or _CONTEXT_FULL.search(said)):
        failure = too_small(said).failure
    elif NO_TOOLS.search(said):
        failure = Failure(
            "rejected", lazy("the model cannot call tools, or its server has them switched off")
        )
    elif status in (408, 429, 503, 529) or (status is None and _BUSY.search(said)):
        failure = Failure(
            "busy", lazy("the model is busy{code}", code=code), retryable=True, retry_after=retry_after
        )
    elif status is None or status >= 500:
        failure = Failure("failed", lazy("the model's server failed{code}", code=code), True, retry_after)
    elif status == 404:
        text = lazy(
            "the model {name} was not found{code}; check its name and base_url",
            name=repr(endpoint.label),
            code=code,
        )
        failure = Failure("rejected", text)
    elif _FILTERED.search(said):
        failure = Failure("rejected", lazy("the model's content filter refused the request"))
    else:
        failure = Failure("rejected", lazy("the model's server refused the request{code}", code=code))
    return Refusal(replace(failure, detail=said[:1000]), status, said)


def too_small(detail: str) -> Failed:
    text = lazy("the model's context window is too small for this request")
    return Failed(Failure("context_full", text, detail=detail))


def not_reached(failure: Failure) -> Failed:
    """Reword the HTTP layer's failure for a model. Unlike an agent, a model can always be asked again."""
    if failure.kind == "disconnected":
        return ended_early(failure.detail)
    text = lazy("the model gave no reply: {cause}", cause=failure.text)
    if failure.text.startswith("it "):
        text = text.in_english("the model " + failure.text.removeprefix("it "))
    return Failed(replace(failure, text=text))


def ended_early(detail: str = "") -> Failed:
    text = lazy("the model's reply broke off before its end")
    return Failed(Failure("disconnected", text, retryable=True, detail=detail))


def unreadable(detail: str) -> Refusal:
    text = lazy("the model's server sent something that is not a model's reply; check its base_url")
    return Refusal(Failure("protocol", text, detail=detail))


def too_long() -> Failed:
    text = lazy("the model's reply was over the limit of {limit:,} characters", limit=MAX_REPLY_CHARACTERS)
    return Failed(Failure("too_large", text))

"""What to change when a server refuses a request, judging by the reason that it gives.

Each remedy looks at a refusal, and gives a changed attempt or None. A change to the quirks is remembered for
the server if it helped. A change to the request holds for that request only.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from trunkline.models.base import ModelRequest
from trunkline.models.client import ApiRequest
from trunkline.models.declarations import declare
from trunkline.models.failures import NAMED_WINDOW, Refusal
from trunkline.models.fitting import halved, without_older_turns
from trunkline.models.quirks import SHORT_CALL_ID, Quirks
from trunkline.models.text_calls import prompt_texts

_SMALLEST_WINDOW = 512
_IMAGES_LEFT_OUT = "The attached images could not be included, so do not guess what they show."
_HISTORY_LEFT_OUT = "Earlier messages could not be included. If you need them, say so."


@dataclass(frozen=True, slots=True)
class ModelAttempt:
    request: ModelRequest
    quirks: Quirks
    omitted_fields: frozenset[str] = frozenset()
    is_doubtful: bool = False
    """A refusal's words stood in the request, so the server may only have been quoting it."""
    lacks_images: bool = False

    @property
    def has_images(self) -> bool:
        return any(message.images for message in self.request.messages)

    def without_images(self) -> "ModelAttempt":
        messages = [
            replace(message, text=f"{message.text}\n{_IMAGES_LEFT_OUT}", images=())
            if message.images
            else message
            for message in self.request.messages
        ]
        return replace(self, request=replace(self.request, messages=messages), lacks_images=self.has_images)

    def with_quirks(self, **quirks: Any) -> "ModelAttempt":
        return replace(self, quirks=replace(self.quirks, **quirks))

    def with_limit(self, named: re.Match[str], **quirks: int) -> "ModelAttempt":
        """A limit can make a request pass merely by cutting off the text that the server objected to."""
        words = r"\W+".join(re.findall(r"\w+", named[0]))
        is_quoted = any(re.search(words, text) for text in prompt_texts(self.request))
        return replace(self.with_quirks(**quirks), is_doubtful=self.is_doubtful or is_quoted)


Remedy = Callable[[ModelAttempt, ApiRequest, Refusal], ModelAttempt | None]


def remedy_for(tried: list[ModelAttempt], prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """Choose what to try after the last of these attempts. Return None if nothing else could help."""
    attempt = tried[-1]
    if refusal.failure.kind == "context_full":
        return _shorten(attempt, refusal)
    if refusal.failure.kind == "busy" or refusal.is_botched_call:
        return None
    for remedy in _REMEDIES:
        changed = remedy(attempt, prompt, refusal)
        if changed and changed not in tried:
            return changed
    return None


def with_what_helped(quirks: Quirks, attempts: list[ModelAttempt], refusals: list[Refusal]) -> Quirks:
    """Add to the quirks each change after which the server stopped giving the reason that led to it.

    Only the last attempt worked. The quirks may hold what another turn has learned meanwhile.
    """
    if attempts[-1].is_doubtful:
        return quirks
    # Words with digits, such as a request's id, differ between refusals that have one reason.
    reasons = [re.sub(r"\w*\d\w*", "", refusal.said) for refusal in refusals]
    for at, (before, after) in enumerate(pairwise(attempt.quirks for attempt in attempts)):
        # A window that the server names is right, even if our estimate then left too much in.
        if reasons[at] in reasons[at + 1 :] and after.window == before.window:
            continue
        for name, old in vars(before).items():
            new = getattr(after, name)
            if new != old:
                value = getattr(quirks, name) | (new - old) if isinstance(new, frozenset) else new
                quirks = replace(quirks, **{name: value})
    return quirks


def _when(words: str, **quirks: Any) -> Remedy:
    """Make the remedy of taking on these quirks, for a refusal that has these words."""
    return lambda attempt, _, refusal: attempt.with_quirks(**quirks) if refusal.search(words) else None


def _shorten(attempt: ModelAttempt, refusal: Refusal) -> ModelAttempt | None:
    named = refusal.search(NAMED_WINDOW)
    window = int(named[1] or named[2]) if named else 0
    if named and window >= _SMALLEST_WINDOW and window != attempt.quirks.window:
        return attempt.with_limit(named, window=window)
    shorter = halved(attempt.request)
    return replace(attempt, request=shorter) if shorter else None


def _switch_to_responses(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    quirks = attempt.quirks
    if quirks.api != "chat" or not refusal.search(r"v1/responses|\bResponses API"):
        return None
    if quirks.responses_api == "absent":
        return attempt.with_quirks(reasoning_off=True) if refusal.search("reasoning_effort") else None
    # The server says that the API is there, so an earlier failure of it had another cause.
    status = "works" if quirks.responses_api == "failed" else quirks.responses_api
    return attempt.with_quirks(api="responses", responses_api=status)


def _switch_to_chat(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """A server that lacks the Responses API may say so with nearly any status."""
    if attempt.quirks.api != "responses" or attempt.quirks.responses_api == "works":
        return None
    if refusal.http_status in (401, 402, 429) and not refusal.search("scope"):
        return None
    is_absent = refusal.http_status in (401, 403, 404, 405, 501)
    return attempt.with_quirks(api="chat", responses_api="absent" if is_absent else "failed")


def _offer_fewer_tools(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    found = refusal.search(
        r"\b(?:tools|function.?declarations)\W{0,6}"
        r"(?:array too long|maximum number of items|must have at most)"
        r"|too many (?:tools|functions)|(?:maximum|number|limit) (?:number )?(?:of )?(?:tools|functions)"
        r"|(?:at most|maximum of|more than|up to) \d+ (?:tools|function)|tools limit"
    )
    if not found or len(prompt.tools) < 2:
        return None
    numbers = map(int, re.findall(r"\b\d{1,5}\b", refusal.said[found.start() :][:200]))
    limit = next((number for number in numbers if 0 < number < len(prompt.tools)), len(prompt.tools) // 2)
    return attempt.with_limit(found, max_tools=limit)


def _cut_descriptions(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    found = refusal.search(
        r"description\b.{0,120}?(?:maximum length|at most|equal to|exceeds?)\D{0,30}(\d{2,6})"
    )
    if found and any(len(tool.description) > int(found[1]) for tool in prompt.tools):
        return attempt.with_limit(found, max_description=int(found[1]))
    return None


def _simplify_schemas(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """First simplify every schema. If that is not enough, do without those that the server names."""
    about = r"schema|grammar|function.?declarations|\.parameters|tools(?:\[|\.)\d|unmarshal.{0,80}tools"
    if not (prompt.tools and refusal.search(about)):
        return None
    if simpler := _with_simple_schemas(attempt):
        return simpler
    positions = re.findall(r"(?:declarations|tools)(?:\[|\.)(\d{1,5})(?!\d|\]\.function_)", refusal.said)
    names = {prompt.tools[int(at)].name for at in positions if int(at) < len(prompt.tools)}
    names.update(re.findall(r"(?:function|tool) \\?['\"`]([\w-]+)", refusal.said))
    named = {tool.name for tool in attempt.request.tools if declare(tool, attempt.quirks).name in names}
    return _without_schemas(attempt, named)


def _without_schemas(attempt: ModelAttempt, named: set[str]) -> ModelAttempt:
    # An agent's tool has our own schema, which is plain.
    suspects = named or {tool.name for tool in attempt.request.tools if not tool.delegates}
    return attempt.with_quirks(schemaless_tools=attempt.quirks.schemaless_tools | suspects)


def _with_simple_schemas(attempt: ModelAttempt) -> ModelAttempt | None:
    simpler = attempt.with_quirks(simple_schemas=True)
    tools = attempt.request.tools
    differs = any(declare(tool, simpler.quirks) != declare(tool, attempt.quirks) for tool in tools)
    return simpler if differs else None


def _drop_stale_reasoning(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    if not refusal.search(r"signature|encrypted.content|\brs_\w|reasoning\W+(?:item|was provided)"):
        return None
    messages = [
        replace(message, extra=None, calls=[replace(call, extra=None) for call in message.calls])
        for message in attempt.request.messages
    ]
    return replace(attempt, request=replace(attempt.request, messages=messages))


def _pause_thinking(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """With a thinking budget, Claude wants signed thinking before this turn's calls. Ours have none."""
    if "thinking" in prompt.fields and refusal.search(r"Expected .thinking|start with a thinking block"):
        return replace(attempt, omitted_fields=attempt.omitted_fields | {"thinking"})
    return None


def _drop_field(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """Only fields that tune a reply are given up. Any other may be there to guard data or cost."""
    sent = {*prompt.fields, *(() if prompt.may_call else ("tool_choice",))}
    refused = attempt.quirks.refused_fields
    if refusal.search("encrypted content is not supported"):
        return attempt.with_quirks(refused_fields=refused | {"include"})
    names = ["stream_options", "tool_choice"]
    if refusal.search(_NOT_SUPPORTED):
        names += _TUNING_FIELDS
        if attempt.quirks.api == "chat" and not refused & {"max_tokens", "max_completion_tokens"}:
            names += ["max_tokens", "max_completion_tokens"]  # Each takes the other's place.
    patterns = [_FIELD_PATTERNS.get(name, rf"\b({name})\b") for name in names if name in sent]
    found = refusal.search("|".join(patterns)) if patterns else None
    if not found:
        return None
    return attempt.with_quirks(refused_fields=refused | {found[found.lastindex or 0].lower()})


def _drop_user(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """Only a server that does not know the field goes without. A gateway's refusal of one user must stand."""
    if "user" in prompt.fields and refusal.is_bad_request and refusal.search(_USER_FIELD_UNKNOWN):
        return attempt.with_quirks(refused_fields=attempt.quirks.refused_fields | {"user"})
    return None


def _drop_response_format(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """The format is one caller's, and the prompt states it too."""
    if attempt.request.response_format and not attempt.request.tools and refusal.is_bad_request:
        return replace(attempt, omitted_fields=attempt.omitted_fields | {"response_format"})
    return None


def _drop_images(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """One image that is refused must not make the model blind for everyone."""
    if not (attempt.has_images and refusal.search(_ABOUT_IMAGES)):
        return None
    is_blind = attempt.quirks.vision is None and not refusal.search(_ABOUT_ONE_IMAGE)
    return attempt.without_images().with_quirks(vision=False if is_blind else attempt.quirks.vision)


def _suspect_images(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """Each later turn sends the same images, so a server that refuses them would fail the whole thread."""
    may_be_why = refusal.http_status in (400, 415, 422) or (
        refusal.http_status == 500 and not attempt.quirks.vision
    )
    return attempt.without_images() if attempt.has_images and may_be_why else None


def _guess(attempt: ModelAttempt, prompt: ApiRequest, refusal: Refusal) -> ModelAttempt | None:
    """With no reason that we know, suspect the cache marks, then the schemas, then the earlier turns."""
    if not refusal.is_bad_request:
        return None
    if attempt.quirks.cache_mark:
        return attempt.with_quirks(cache_mark=None)
    if simpler := _with_simple_schemas(attempt):
        return simpler
    if not (shorter := without_older_turns(attempt.request)):
        return _without_schemas(attempt, set())
    if _HISTORY_LEFT_OUT not in shorter.instructions:
        shorter.instructions += f"\n\n{_HISTORY_LEFT_OUT}"
    return replace(attempt, request=shorter)


_NOT_SUPPORTED = (
    r"not (?:be )?(?:support|permitted|allowed)|n't support|unsupported|unknown|unrecogni|deprecated"
    r"|\bonly\b|cannot|extra_forbidden|must be verified"
)
_USER_FIELD_UNKNOWN = (
    r"(?:unknown|unrecogni[sz]ed|unsupported|unexpected|extra|additional|not support)[ _](?:\w+ )?"
    r"(?:field|param|argument|name|key|propert|forbidden|input).{0,80}?\buser\b"
    r"|\buser['\"`\\]+ (?:\w+ ){0,2}(?:unsupported|not supported)|\buser\b.{0,20}extra (?:inputs|fields)"
)
_ABOUT_IMAGES = r"image|\bvision|multi.?modal|mmproj|content\b.{0,60}\b(?:be a|valid|expected) string"
_ABOUT_ONE_IMAGE = (
    r"too (?:many|large|small|big)|at most [1-9]|\b(?:exceeds?|size|dimensions?|pixels|corrupt\w*|decod\w+)\b"
    r"|(?:not|unable to) process (?:\w+ ){0,2}image|valid image\b|image.parse|an unsupported image"
    r"|safety|policy|filter|inappropriate|moderation|sensitive"
)
_TUNING_FIELDS = [
    *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "logit_bias"),
    *("logprobs", "top_logprobs", "seed", "parallel_tool_calls", "reasoning_effort", "verbosity"),
    *("include", "reasoning", "stop", "stream"),
]
# These names are also plain words, so they count only in quotes.
_FIELD_PATTERNS = {name: rf"['\"`]({name})[.'\"`\\]" for name in ("include", "reasoning", "stop", "stream")}

_REMEDIES: list[Remedy] = [
    _switch_to_responses,
    _drop_images,
    _offer_fewer_tools,
    _cut_descriptions,
    _when(r"property keys should match", plain_property_names=True),
    _when(
        r"reasoning_(?:content|details).{0,60}(?:unsupported|not (?:supported|permitted|allowed))"
        r"|(?:unknown|unrecognized|unexpected|extra_forbidden).{0,100}reasoning_(?:content|details)",
        reasoning_content="refused",
    ),
    _when(r"reasoning_content", reasoning_content="required"),
    _when(r"missing a .?thought.?signature", signed_calls=True),
    _pause_thinking,
    _when(r"cache_control|prompt_cache_breakpoint", cache_mark=None),
    # Mistral's templates want both of these, so one refusal teaches both.
    _when(
        r"after role|roles must alternate|successive user|length (?:of )?9\b",
        alternating_roles=True,
        call_id=SHORT_CALL_ID,
    ),
    _when(r"(?:tool.?call|tool.?use|call).?ids?\b|tool_calls\W+\d+\W+id\b", call_id=SHORT_CALL_ID),
    _when(r"single tool.?calls?|one tool.?call", one_call_per_message=True),
    _when(
        r"system (?:role|messages?|prompts?).{0,20}not (?:supported|allowed)|not support \W*system"
        r"|developer instruction is not enabled",
        no_system_role=True,
    ),
    _when(r"content\b.{0,60}\b(?:got null|not be null|valid string|be a string)", no_null_content=True),
    _drop_field,
    _drop_user,
    _drop_stale_reasoning,
    _simplify_schemas,
    _drop_response_format,
    _switch_to_chat,
    _suspect_images,
    _guess,
]

"""The model interface over local matching."""

import re
from collections.abc import Sequence
from typing import Any

from trunkline.core.events import Json
from trunkline.core.requests import Said, new_id
from trunkline.core.tools import Option, Resolved, Tool
from trunkline.matching.matcher import Index, Matcher
from trunkline.models.base import Message, Model, ModelReply, ModelRequest, OnText, ToolCall
from trunkline.models.local.arguments import Draft, Scene, agrees
from trunkline.models.local.lookups import OFFERED
from trunkline.models.local.markdown import cell, rendered
from trunkline.models.local.references import PRONOUN
from trunkline.models.local.values import amounts
from trunkline.models.local.words import NEGATION, TAKEN, Span, covered, spaced, stem, stems

CONTEXT = "\n\nFor context only, the whole message was: "
"""Follows a clause that leans on the rest of its message."""
LONGEST = 4000
FLOOR = 0.2
CLEAR = 0.55
"""A message that matches a tool this well is a request, and no reply to a question."""
_CONTENDERS = 6
_BARE_SHARE = 0.7
_LEAD = 0.03
_EXAMPLES = 8
_SMALL_TALK = re.compile(
    r"(?:hi|hello|hey|there|good (?:morning|afternoon|evening|day)|help(?: me)?|please|who are you|how are you"
    r"|what (?:else )?can (?:you do|you help(?: me)? with|i ask(?: you)?)|(?P<thanks>thanks?(?: you)?|cheers)"
    r"|a lot|so much|great|\W)+",
    re.I,
)
_GIVES_UP = re.compile(
    r"(?:no|nope|nah|thanks|never ?mind|forget (?:it|that)|stop|cancel|neither|none|\W)+", re.I
)
_ELLIPSIS = re.compile(r"\W*(?:and|(?:and )?(?:what|how) about|same for|only|just|now)\b", re.I)
_WONDERS = re.compile(
    r"^\W*(?:is|are|was|were|did|does|do (?:i|you)|has|have|should|will (?!you)|wh(?:at|en|ere|ich|o|y)|how)\b"
    r"|\b(?:if|whether|unless|maybe|thinking|already)\b",
    re.I,
)


class LocalModel(Model):
    """Picks tools by their examples, fills their arguments by type, and renders what they return."""

    name = "local"
    is_language_model = False

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        start = max(at for at, message in enumerate(request.messages) if message.role == "user")
        if results := [message for message in request.messages[start:] if message.role == "tool"]:
            parts = (rendered(m.text if m.value is None and m.text != "null" else m.value) for m in results)
            message = Message("assistant", "\n\n".join(dict.fromkeys(filter(None, parts))) or "Done.")
        else:
            await self.matcher.prepare()
            turn = _Turn(self.matcher.index(request.tools), request, request.messages[:start])
            message = await turn.respond(request.messages[start].text)
        asks = bool(message.extra)
        if not asks:  # the loop shows a question itself
            on_text(message.text)
        return ModelReply(message, self.name, asks=asks)


class _Turn:
    def __init__(self, index: Index[Tool], request: ModelRequest, past: Sequence[Message]) -> None:
        self._index, self._request, self._past = index, request, past
        self._tools = {tool.name: tool for tool in request.tools}
        self._calls = next((message.calls for message in reversed(past) if message.calls), ())
        self._previous = self._tools.get(self._calls[-1].name) if self._calls else None

    async def respond(self, message: str) -> Message:
        text, _, whole = message.partition(CONTEXT)
        self._scene = Scene(self._request.context, self._earlier(whole.replace(text, " ")))
        if talk := _SMALL_TALK.fullmatch(text[:100]):
            thanked = talk["thanks"] and not self._asking()
            if thanked or not self._asking():
                return Message("assistant", "You're welcome.") if thanked else self._help("Hello!")
        if resumed := await self._resume(text):
            return resumed
        if any(tool.delegates for tool in self._tools.values()):
            return await self._route(message)
        if len(text) > LONGEST:
            return self._help(f"Without a language model I can read {LONGEST:,} characters at most.")
        draft, sure = await self._pick(text)
        choices = await self._index.choose(text)
        if len(choices) > 1 and all(choice.score >= CLEAR for choice in choices):
            parts = [await self._part(choice.text, text) for choice in choices]
            drafts = [part for part, certain in parts if part and certain and not part.missing]
            if len({part.tool for part in drafts}) == len(parts):
                return Message("assistant", calls=[call for part in drafts for call in _calls(part)])
        return _step(draft, sure) if draft else self._help()

    async def _part(self, clause: str, whole: str) -> tuple[Draft | None, bool]:
        self._scene.earlier = self._earlier(whole.replace(clause, " "))
        return await self._pick(clause)

    def _earlier(self, beside: str) -> list[Said]:
        """The conversation, newest first. A caller's history is cut short, so our own replies fill it out."""
        own = [Said(m.role, m.text.partition(CONTEXT)[0]) for m in self._past if m.role != "tool" and m.text]
        shared = [
            next(
                (mine for mine in own if len(said.text) > 200 and mine.text.startswith(said.text[:200])), said
            )
            for said in self._request.context.request.history
        ]
        earlier = [*(shared or own), Said("user", beside)]
        return [Said(said.role, said.text[:LONGEST]) for said in reversed(earlier[-9:]) if said.text.strip()]

    def _asking(self) -> Tool | None:
        """The agent that ended the last turn with a question."""
        start = max((at for at, message in enumerate(self._past) if message.role == "user"), default=0)
        asked = {m.call_id for m in self._past[start:] if m.role == "tool" and (m.extra or {}).get("asks")}
        return next((self._tools.get(call.name) for call in self._calls if call.id in asked), None)

    async def _route(self, text: str) -> Message:
        asking = self._asking()
        chosen = await self._index.choose(text, asking or self._previous)
        parts = [(choice.item, choice.text) for choice in chosen]
        if asking and ((len(stems(text)) <= 3 and "?" not in text) or all(c.score < CLEAR for c in chosen)):
            parts = [(asking, text)]
        calls = []
        for tool, clause in parts:
            if tool.delegates:
                leans = len(parts) > 1 and PRONOUN.search(clause)
                asked = text if len(parts) == 1 else f"{clause}{CONTEXT}{text}" if leans else clause
                calls.append(ToolCall(new_id(), tool.name, {"request": asked, "final": len(parts) == 1}))
                continue
            draft = await Draft(tool, clause[:LONGEST], self._scene).fill()
            step = _step(draft, not tool.writes)
            if not step.calls:
                return step
            calls += step.calls
        return Message("assistant", calls=calls) if calls else self._help()

    async def _resume(self, text: str) -> Message | None:
        """Go on with the call that the last reply asked about, unless this is a new request."""
        held: Any = self._past[-1].extra if self._past else None
        if (
            not held
            or (tool := self._tools.get(held.get("tool"))) is None
            or len(text) > LONGEST
            or self._moved_on()
        ):
            return None
        if (
            _GIVES_UP.fullmatch(text[:100])
            and tool.parameters["properties"].get(held["asked"], {}).get("type") != "boolean"
        ):
            return Message("assistant", "All right, I have left that.")
        draft = Draft(tool, text, self._scene, held["arguments"])
        draft.labels, draft.others = held["labels"], held["others"]
        if held["asked"] is None:
            return _step(draft, True) if agrees(text) else None
        answered = await draft.answer(held["asked"], [Option(*option) for option in held["offered"]])
        best = (await self._index.rank(text))[0]
        prose = draft.arguments.get(held["asked"]) if held["asked"] not in draft.labels else None
        rest = text if isinstance(prose, str) else draft.rest
        request = "?" in text or (best.score >= CLEAR and best.item is not tool)
        return _step(draft, held["sure"]) if answered and not (request and stems(rest)) else None

    def _moved_on(self) -> bool:
        """Whether the user has talked to other agents since our last reply."""
        ours = [message.text.partition("\n")[0][:60] for message in self._past[-2:]]
        shared = self._request.context.request.history[-2:]
        return bool(shared) and not any(
            line in said.text for line, said in zip(ours[::-1], shared[::-1], strict=False)
        )

    async def _pick(self, text: str) -> tuple[Draft | None, bool]:
        """The best call for a message, and whether it is sure enough to make."""
        ranked = await self._index.rank(text)
        if self._previous and not self._previous.writes and _ELLIPSIS.match(text):
            draft = await Draft(self._previous, text, self._scene).fill()
            if draft.evidence and not set(stems(_ELLIPSIS.sub("", draft.rest))):
                draft.arguments = self._calls[-1].arguments | draft.arguments
                draft.unsure = {name: found for name, found in draft.unsure.items() if found}
                return draft, True
        drafts = [await Draft(match.item, text, self._scene).fill() for match in ranked[:_CONTENDERS]]
        if not drafts:
            return None, False
        scores = {match.item: match.score for match in ranked}
        # A name draws a message to whichever tool has it in an example, so it is also matched without.
        own = stems(ranked[0].item.name)
        said = ((span, text[slice(*span)]) for span in max((draft.named for draft in drafts), key=len))
        names = [span for span, word in said if not word.isdigit() and stem(word) not in own]
        if names:
            bare = re.sub(rf"{TAKEN}+(?: {TAKEN}+| \d+)*", "item", covered(text, names))
            for match in await self._index.rank(bare):
                scores[match.item] += _BARE_SHARE * (match.score - scores[match.item])
        fits = {draft: scores[draft.tool] + _support(draft, names) for draft in drafts}
        best, *others = sorted(drafts, key=lambda draft: -fits[draft])
        if max(fits[best], ranked[0].score) < FLOOR:
            return None, False
        leads = not others or fits[best] - fits[others[0]] > _LEAD
        all_read = not _ignores(best, names) and not amounts(best.rest)
        return best, not best.tool.writes or (leads and all_read and _commands(best))

    def _help(self, opening: str = "Sorry, I found nothing that fits that.") -> Message:
        skills = [[s for s in tool.skills if s.examples] or tool.skills for tool in self._tools.values()]
        rounds = (own[at] for at in range(_EXAMPLES) for own in skills[: _EXAMPLES * 4] if at < len(own))
        shown = list(dict.fromkeys((s.examples or (s.description or s.name,))[0][:120] for s in rounds))
        listed = "".join(f"\n- {cell(example)}" for example in shown[:_EXAMPLES])
        return Message("assistant", f"{opening} You can ask things like:\n{listed}" if shown else opening)


def _support(draft: Draft, names: Sequence[Span]) -> float:
    """What the arguments add to a tool's score: it gains by those that are given, and loses by those not."""
    absent = [name for name in draft.missing if not draft.unsure.get(name)]
    support = 0.04 * min(draft.evidence, 3) - 0.05 * len(absent) - 0.08 * _ignores(draft, names)
    openers = {stem(example.partition(" ")[0]) for skill in draft.tool.skills for example in skill.examples}
    if not _WONDERS.match(draft.text) and openers & set(stems(draft.text)[:1]):
        support += 0.06
    support -= 0.03 * bool(amounts(draft.rest))
    if draft.tool.writes and not _commands(draft):
        support -= 0.25 if _WONDERS.match(draft.text) else 0.05
    return support


def _ignores(draft: Draft, names: Sequence[Span]) -> bool:
    return any(draft.rest[start] != TAKEN for start, _ in names)


def _commands(draft: Draft) -> bool:
    """Whether the message tells the tool to act, in a verb that its name or examples use."""
    examples = [example for skill in draft.tool.skills for example in skill.examples]
    verbs = {
        verb for said in (draft.tool.name, draft.tool.description, *examples) for verb in stems(said)[:1]
    }
    request = re.split(r"[,.;]\s", draft.rest)
    told = [part for part in request if verbs & set(stems(part))]
    return bool(told) and not NEGATION.search(told[0]) and not _WONDERS.search(told[0])


def _calls(draft: Draft) -> list[ToolCall]:
    return [
        ToolCall(new_id(), draft.tool.name, Resolved(draft.arguments | own)) for own in ({}, *draft.others)
    ]


def _step(draft: Draft, sure: bool) -> Message:
    """Make the call, or ask for what it still lacks."""
    name = next(iter(draft.missing), None)
    if name is None and sure:
        return Message("assistant", calls=_calls(draft))
    offered = draft.unsure.get(name or "", [])[:OFFERED]
    if name is None:
        given = {key: draft.labels.get(key, value) for key, value in draft.arguments.items()}
        action = draft.tool.description.split(". ")[0].rstrip(".")
        question = f"Shall I do this? {action}{f' ({cell(given)})' if given else ''}. Say yes or no."
    elif len(offered) == 1:
        question = f"Do you mean {cell(offered[0].label)}?"
    elif offered:
        listed = "".join(f"\n{at}. {cell(option.label)}" for at, option in enumerate(offered, 1))
        question = f"Which {spaced(name)} do you mean?\n{listed}"
    elif name in draft.tool.lookups:
        question = f"Which {'other ' * (name in draft.arguments)}{spaced(name)} do you mean?"
    else:
        question = f"What is the {spaced(name)}? {draft.schemas[name].get('description', '')}".strip()
    held: Json = {"tool": draft.tool.name, "arguments": draft.arguments, "labels": draft.labels, "sure": sure}
    held |= {
        "others": draft.others,
        "asked": name,
        "offered": [[option.value, option.label] for option in offered],
    }
    return Message("assistant", question, extra=held)

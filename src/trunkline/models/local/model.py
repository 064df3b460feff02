"""The model interface over local matching."""

import re
from collections.abc import Sequence

from trunkline.core.requests import Said, new_id
from trunkline.core.tools import Tool
from trunkline.matching.matcher import Index, Matcher
from trunkline.models.base import Message, Model, ModelReply, ModelRequest, OnText, ToolCall
from trunkline.models.local.arguments import fill
from trunkline.models.local.draft import Draft, Scene
from trunkline.models.local.markdown import cell, rendered
from trunkline.models.local.picking import CLEAR, meant, pick, terms, vocabulary
from trunkline.models.local.questions import NEW_REQUEST, next_step, resumed, settled, which
from trunkline.models.local.references import ELLIPSIS, PRONOUN
from trunkline.models.local.words import NO, YES, respelt, stems

CONTEXT = "\n\nFor context only, the whole message was: "
"""Follows a clause that leans on the rest of its message."""
LONGEST = 4000
_EXAMPLES = 8
_SMALL_TALK = re.compile(
    r"(?=.*\w)(?:hi|hello|hey|there|good (?:morning|afternoon|evening|day)|help(?: me)?|(?:who|how) are you"
    r"|what (?:else )?can (?:you do|you help(?: me)? with|i ask(?: you)?)|(?P<thanks>thanks?(?: you)?|cheers)"
    r"|a lot|so much|\W)+",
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
        if len(text) < 100 and (talk := _SMALL_TALK.fullmatch(text)):
            return Message("assistant", "You're welcome.") if talk["thanks"] else self._help("Hello!")
        if not self._tools:
            return self._help("I have no tools or agents that you may use, so I cannot help with that.")
        scene = self._scene(whole.replace(text, " "))
        if len(text) <= LONGEST and (step := await self._resume(text, scene)):
            return step
        if any(tool.delegates for tool in self._tools.values()):
            parts = await self._recipients(message)
            return parts if isinstance(parts, Message) else await self._route(parts, message, scene)
        if len(text) > LONGEST:
            return self._help(f"Without a language model I can read {LONGEST:,} characters at most.")
        if YES.fullmatch(text) or NO.fullmatch(text):
            return Message("assistant", "I have no open question, so I have done nothing.")
        if calls := await self._several(text):
            return Message("assistant", calls=calls)
        last = self._previous if self._previous and not self._previous.writes else None
        last = last if ELLIPSIS.match(text) else None
        draft = await self._repeated(last, text, scene) if last else None
        draft = draft or await pick(self._index, text, scene, last)
        return next_step(draft) if draft else self._help()

    async def _several(self, text: str) -> list[ToolCall]:
        """The calls for a message that holds several requests, if each is complete."""
        choices = await self._index.choose(text)
        calls: list[ToolCall] = []
        for choice in choices if len(choices) > 1 else ():
            draft = await pick(self._index, choice.text, self._scene(text.replace(choice.text, " ")))
            if draft:
                draft.rival = None  # asking about one part would lose the others
            if not (draft and (own := next_step(draft).calls)):
                return []
            calls += [c for c in own if all((c.name, c.arguments) != (o.name, o.arguments) for o in calls)]
        return calls

    async def _repeated(self, last: Tool, text: str, scene: Scene) -> Draft | None:
        """The last call again, for a message that gives only new arguments: "what about the other room?"."""
        draft = await fill(Draft(last, ELLIPSIS.sub("", text), scene))
        draft.arguments = self._calls[-1].arguments | draft.arguments
        draft.unsure = {name: found for name, found in draft.unsure.items() if found}
        return draft if draft.evidence and not stems(draft.rest) else None

    def _scene(self, beside: str) -> Scene:
        """`beside` is the rest of the message. Our own replies fill out a history that was cut short."""
        own = [Said(m.role, m.text.partition(CONTEXT)[0]) for m in self._past if m.role != "tool" and m.text]
        whole = {said.text[:200]: said for said in reversed(own)}
        history = self._request.context.request.history
        shared = [whole.get(said.text[:200], said) if len(said.text) > 200 else said for said in history]
        earlier = [*(shared or own), Said("user", beside)]
        recent = [Said(said.role, said.text[:LONGEST]) for said in earlier[-9:] if said.text.strip()]
        skills = (s for tool in self._tools.values() if not tool.delegates for s in tool.skills)
        return Scene(self._request.context, recent[::-1], terms(*skills))

    def _asking(self) -> Tool | None:
        """The agent that ended the last turn with a question."""
        start = max((at for at, message in enumerate(self._past) if message.role == "user"), default=0)
        asked = {m.call_id for m in self._past[start:] if m.role == "tool" and (m.extra or {}).get("asks")}
        return next((self._tools.get(call.name) for call in self._calls if call.id in asked), None)

    async def _recipients(self, text: str) -> list[tuple[Tool, str]] | Message:
        """Who gets which part of a message, or else the question of whom it is for."""
        asking = self._asking()
        agent = self._previous if self._previous and self._previous.delegates else None
        mended = respelt(text[:LONGEST], vocabulary(self._index))
        if agent and stems((await self._index.rank(mended))[0].skill.name)[:1] == stems(mended)[:1]:
            agent = None  # "apply it" is no follow-up when another skill is named for that verb
        chosen = await self._index.choose(text, asking or agent)
        if len(chosen) < 2 and not text.startswith(mended):
            chosen = (await self._index.choose(mended, asking or agent))[:1]
        unclear = all(choice.score < CLEAR for choice in chosen)
        if asking and not NEW_REQUEST.match(text) and (unclear or len(text.split()) <= 2):
            return [(asking, text)]
        if len(chosen) < 2:
            found = await meant(self._index, mended, chosen[0].item if chosen else None, asking or agent)
            if len(found) > 1:
                return which(text, {m.item.name: m.skill.description or m.skill.name for m in found})
            return [(match.item, text) for match in found]
        # One call for each agent, so that it takes its requests in one conversation.
        clauses: dict[Tool, list[str]] = {}
        for choice in chosen:
            found = await meant(self._index, choice.text[:LONGEST], choice.item, None)
            leans = choice.text not in text or PRONOUN.search(choice.text)  # so it cannot be judged alone
            clauses.setdefault(choice.item if leans else found[0].item, []).append(choice.text)
        tools = sorted(clauses, key=lambda tool: tool.delegates)
        return [(tool, text if len(tools) == 1 else ", and ".join(clauses[tool])) for tool in tools]

    async def _route(self, parts: list[tuple[Tool, str]], text: str, scene: Scene) -> Message:
        calls = []
        for tool, clause in parts:
            if tool.delegates:
                leans = PRONOUN.search(clause) or (len(stems(clause)) < 3 and not text.startswith(clause))
                asked = f"{clause}{CONTEXT}{text}" if len(parts) > 1 and leans else clause
                calls.append(ToolCall(new_id(), tool.name, {"request": asked, "final": len(parts) == 1}))
                continue
            step = next_step(await fill(Draft(tool, clause[:LONGEST], scene)))
            if not step.calls:
                return step
            calls += step.calls
        return Message("assistant", calls=calls) if calls else self._help()

    async def _resume(self, text: str, scene: Scene) -> Message | None:
        held = (self._past[-1].extra if self._past else None) or {}
        if not held or self._moved_on():
            return None
        if "text" in held and (tool := self._tools.get(settled(held, text))):
            # The first message is read again, without the question that came between.
            scene.earlier = scene.earlier[2:]
            return await self._route([(tool, held["text"])], held["text"], scene)
        if (tool := self._tools.get(held.get("tool", ""))) is None:
            return None
        best = (await self._index.rank(text))[0]
        return await resumed(tool, held, text, scene, best.score >= CLEAR and best.item is not tool)

    def _moved_on(self) -> bool:
        """Whether the user has talked to other agents since our last reply."""
        ours = [message.text.partition("\n")[0][:60] for message in self._past[-2:]]
        shared = self._request.context.request.history[-2:]
        pairs = zip(ours[::-1], shared[::-1], strict=False)
        return bool(shared) and not any(line in said.text for line, said in pairs)

    def _help(self, opening: str = "Sorry, I found nothing that fits that.") -> Message:
        skills = [[s for s in tool.skills if s.examples] or tool.skills for tool in self._tools.values()]
        rounds = (own[at] for at in range(_EXAMPLES) for own in skills[: _EXAMPLES * 4] if at < len(own))
        shown = list(dict.fromkeys((s.examples or (s.description or s.name,))[0][:120] for s in rounds))
        listed = "".join(f"\n- {cell(example)}" for example in shown[:_EXAMPLES])
        return Message("assistant", f"{opening} You can ask things like:\n{listed}" if shown else opening)

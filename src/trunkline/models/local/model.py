"""The model interface over local matching."""

import re
from collections.abc import Sequence

from trunkline.core.requests import HistoryMessage, new_id
from trunkline.core.tools import Tool
from trunkline.core.translation import _, lazy, translated
from trunkline.matching.matcher import Matcher
from trunkline.models.base import Message, Model, ModelReply, ModelRequest, OnText, ToolCall
from trunkline.models.local import picking, questions
from trunkline.models.local.arguments import fill
from trunkline.models.local.doubts import unmet_parts
from trunkline.models.local.draft import CallDraft, Dialogue
from trunkline.models.local.markdown import cell, rendered
from trunkline.models.local.picking import CLEAR_SCORE, pick_agent, pick_tool, split_requests, vocabulary
from trunkline.models.local.questions import CONTEXT, NEW_REQUEST, naming_unmet, next_step
from trunkline.models.local.references import ELLIPSIS, LISTS, PRONOUN, points_at_a_row
from trunkline.models.local.words import NO, YES, respelled, stems

MAX_LENGTH = 4000
_EXAMPLES = 8
_NOT_ASKED = lazy("I have no open question, so I have done nothing.")
_UNREADABLE = lazy(
    "Sorry, I cannot tell what that asks for: with no language model, I do not know those words."
)
_SMALL_TALK = re.compile(
    r"(?=.*\w)(?:hi|hello|hey|there|good (?:morning|afternoon|evening|day)|help(?: me)?|(?:who|how) are you"
    r"|what (?:else )?can (?:you do|you help(?: me)? with|i ask(?: you)?)|(?P<thanks>thanks?(?: you)?|cheers)"
    r"|a lot|so much|\W)+",
    re.I,
)


class LocalModel(Model):
    """A stand-in for a language model. It picks tools by their examples, and fills arguments by type."""

    name = "local"
    is_language_model = False

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        start = max(at for at, message in enumerate(request.messages) if message.role == "user")
        if results := [message for message in request.messages[start:] if message.role == "tool"]:
            parts = (rendered(m.text if m.value is None and m.text != "null" else m.value) for m in results)
            otherwise = "" if any(result.has_notices for result in results) else _("Done.")
            message = Message("assistant", "\n\n".join(dict.fromkeys(filter(None, parts))) or otherwise)
        else:
            await self.matcher.prepare()
            turn = _Responder(self.matcher, request, request.messages[:start])
            message = await turn.respond(request.messages[start].text)
        asks = bool(message.extra)
        if not asks:  # the loop shows a question itself
            on_text(message.text)
        return ModelReply(message, self.name, asks=asks)


class _Responder:
    def __init__(self, matcher: Matcher, request: ModelRequest, past: Sequence[Message]) -> None:
        self._index = matcher.index(request.tools)
        self._dictionary = matcher.encoder.has_word if matcher.encoder else None
        self._request = request
        self._past = past
        self._tools = {tool.name: tool for tool in request.tools}
        self._calls = next((message.calls for message in reversed(past) if message.calls), ())
        self._previous = self._tools.get(self._calls[-1].name) if self._calls else None

    async def respond(self, message: str) -> Message:
        text, _marker, whole = message.partition(CONTEXT)
        if len(text) < 100 and (talk := _SMALL_TALK.fullmatch(text)):
            return Message("assistant", _("You're welcome.")) if talk["thanks"] else self._help(_("Hello!"))
        if not self._tools:
            return self._help(_("I have no tools or agents that you may use, so I cannot help with that."))
        dialogue = self._dialogue(whole.replace(text, " "))
        if len(text) <= MAX_LENGTH and (step := await self._resume(text, dialogue)):
            return step
        if YES.fullmatch(text) or NO.fullmatch(text):
            # Only an agent that has just spoken gets it, so that it never answers an old question.
            agents = self._just_called(asking=True) or [t for t in self._just_called() if t.delegates][-1:]
            parts = [(agent, text) for agent in agents]
            return (
                await self._route(parts, text, dialogue)
                if parts
                else Message("assistant", translated(_NOT_ASKED))
            )
        if not await self._can_read(text):
            return self._to_fallback(message) or self._help(translated(_UNREADABLE))
        if any(tool.delegates for tool in self._tools.values()):
            found = await self._recipients(message)
            return found if isinstance(found, Message) else await self._route(found, message, dialogue)
        if len(text) > MAX_LENGTH:
            return self._help(
                _("Without a language model I can read {limit:,} characters at most.", limit=MAX_LENGTH)
            )
        return await self._call_functions(text, whole or text, dialogue)

    async def _call_functions(self, text: str, whole: str, dialogue: Dialogue) -> Message:
        parts = await self._draft_each_request(text, whole)
        complete = {part: draft for part, draft in parts.items() if draft and not draft.missing}
        drafts = list(complete.values())
        unmet = [part for part in parts if part not in complete]
        if unmet or not drafts:
            draft = await self._repeat_last_read(text, dialogue)
            if (draft := draft or await pick_tool(self._index, text, dialogue)) is None:
                return self._help()
            if not any((draft.tool, draft.arguments) == (each.tool, each.arguments) for each in drafts):
                # The whole message comes to only one of its requests, so the user must hear of the others.
                drafts = [draft]
                others = [part for part, own in parts.items() if own is None or own.tool is not draft.tool]
                unmet = others if len(others) < len(parts) else []
        return naming_unmet(await next_step(drafts), [*unmet, *unmet_parts(*drafts)])

    async def _can_read(self, text: str) -> bool:
        """The reply to an agent's question is passed on in any language."""
        # Names are unknown words too. They are expected in a follow-up, and once an agent has been chosen.
        follows = self._previous is not None or not any(tool.delegates for tool in self._tools.values())
        mended = respelled(text[:MAX_LENGTH], vocabulary(self._index)) + text[MAX_LENGTH:]
        return bool(self._just_called(asking=True)) or await self._index.can_read(mended, follows)

    async def _draft_each_request(self, text: str, whole: str) -> dict[str, CallDraft | None]:
        """If a message holds several requests, return the text of each with its draft."""
        choices = await split_requests(self._index, text)
        parts = {}
        for choice in choices if len(choices) > 1 else ():
            draft = await pick_tool(self._index, choice.text, self._dialogue(whole.replace(choice.text, " ")))
            if draft:
                draft.rival = None  # asking about one part would lose the others
            parts[choice.text] = draft
        return parts

    async def _repeat_last_read(self, text: str, dialogue: Dialogue) -> CallDraft | None:
        """Repeat the last read, for a message that gives only new arguments: "what about the other room?"."""
        if not self._previous or self._previous.writes or not ELLIPSIS.match(text):
            return None
        draft = await fill(CallDraft(self._previous, ELLIPSIS.sub("", text), dialogue))
        draft.arguments = self._calls[-1].arguments | draft.arguments
        draft.unsure = {name: found for name, found in draft.unsure.items() if found}
        return draft if draft.evidence and not stems(draft.rest) else None

    def _dialogue(self, beside: str) -> Dialogue:
        """`beside` is the rest of the message. Our own replies fill out a history that was cut short."""
        own = [
            HistoryMessage(m.role, m.text.partition(CONTEXT)[0])
            for m in self._past
            if m.role != "tool" and m.text
        ]
        whole = {said.text[:200]: said for said in reversed(own)}
        history = self._request.context.request.history
        shared = [whole.get(said.text[:200], said) if len(said.text) > 200 else said for said in history]
        earlier = [*(shared or own), HistoryMessage("user", beside)]
        recent = [HistoryMessage(m.role, m.text[:MAX_LENGTH]) for m in earlier[-9:] if m.text.strip()]
        known = self._index.words(picking.terms)
        return Dialogue(self._request.context, recent[::-1], vocabulary(self._index), known, self._dictionary)

    def _just_called(self, *, asking: bool = False) -> list[Tool]:
        """List the tools of the last turn, or only the agents that ended it with a question."""
        start = max((at for at, message in enumerate(self._past) if message.role == "user"), default=0)
        results = [message for message in self._past[start:] if message.role == "tool"]
        wanted = {result.call_id for result in results if not asking or (result.extra or {}).get("asks")}
        return [self._tools[c.name] for c in self._calls if c.id in wanted and c.name in self._tools]

    async def _recipients(self, text: str) -> list[tuple[Tool, str]] | Message:
        """Decide who gets which part of a message, or else ask whom it is for."""
        asking = next(iter(self._just_called(asking=True)), None)
        agent = self._previous if self._previous and self._previous.delegates else None
        mended = respelled(text[:MAX_LENGTH], vocabulary(self._index))
        if agent and stems((await self._index.rank(mended))[0].skill.name)[:1] == stems(mended)[:1]:
            agent = None  # "apply it" is no follow-up when another skill is named for that verb
        chosen = await split_requests(self._index, text, asking or agent)
        if len(chosen) < 2 and not text.startswith(mended):
            chosen = (await self._index.choose(mended, asking or agent))[:1]
        unclear = all(choice.score < CLEAR_SCORE for choice in chosen)
        if asking and not NEW_REQUEST.match(text) and (unclear or len(text.split()) <= 2):
            return [(asking, text)]
        if len(chosen) < 2:
            found = await pick_agent(self._index, mended, chosen[0].item if chosen else None, asking or agent)
            if len(found) > 1:
                meanings = {match.item.name: match.skill.description or match.skill.name for match in found}
                return questions.ask_which(text, meanings)
            return [(match.item, text) for match in found]
        # One call for each agent, so that it takes its requests in one conversation.
        clauses: dict[Tool, list[str]] = {}
        for choice in chosen:
            found = await pick_agent(self._index, choice.text[:MAX_LENGTH], choice.item, None)
            leans = choice.text not in text or PRONOUN.search(choice.text)  # so it cannot be judged alone
            clauses.setdefault(choice.item if leans else found[0].item, []).append(choice.text)
        tools = sorted(clauses, key=lambda tool: tool.delegates)
        return [(tool, text if len(tools) == 1 else ", and ".join(clauses[tool])) for tool in tools]

    async def _route(self, parts: list[tuple[Tool, str]], text: str, dialogue: Dialogue) -> Message:
        calls = []
        drafts = []
        for tool, clause in parts:
            if not tool.delegates:
                drafts.append(await fill(CallDraft(tool, clause[:MAX_LENGTH], dialogue)))
                continue
            if points_at_a_row(clause) and not self._knows_last_list(tool):
                return Message("assistant", _("Which one do you mean? Please ask again with its name."))
            leans = PRONOUN.search(clause) or not (text.startswith(clause) or self._has_a_name(clause))
            asked = f"{clause}{CONTEXT}{text}" if len(parts) > 1 and leans else clause
            calls.append(ToolCall(new_id(), tool.name, {"request": asked, "final": len(parts) == 1}))
        if not parts:
            return self._to_fallback(text) or self._help()
        return naming_unmet(await next_step(drafts, calls), unmet_parts(*drafts))

    def _to_fallback(self, text: str) -> Message | None:
        agent = next(
            (tool for tool in (*self._just_called(), *self._tools.values()) if tool.is_fallback), None
        )
        arguments = {"request": text, "final": True}
        return Message("assistant", calls=[ToolCall(new_id(), agent.name, arguments)]) if agent else None

    def _knows_last_list(self, agent: Tool) -> bool:
        """An agent that missed the last list would count the rows of an older one of its own."""
        listing = [m.call_id for m in self._past if m.role == "tool" and LISTS.search(m.text)][-1:]
        authors = {call.name for message in self._past for call in message.calls if call.id in listing}
        return agent.sees_history or authors <= {agent.name}

    def _has_a_name(self, clause: str) -> bool:
        return bool(picking.tags_in(self._index, clause) or re.search(r"\d{3}|\w [A-Z]\w", clause))

    async def _resume(self, text: str, dialogue: Dialogue) -> Message | None:
        pending = (self._past[-1].extra if self._past else None) or {}
        if not pending or self._moved_on():
            return None
        if "calls" in pending:
            return questions.read_confirmation(pending, text)
        if "text" in pending and (tool := self._tools.get(questions.read_choice(pending, text))):
            # The first message is read again, without the question that came between.
            dialogue.earlier = dialogue.earlier[2:]
            return await self._route([(tool, pending["text"])], pending["text"], dialogue)
        if (tool := self._tools.get(pending.get("tool", ""))) is None:
            return None
        best = (await self._index.rank(text))[0]
        fits_other = best.score >= CLEAR_SCORE and best.item is not tool
        return await questions.resume_call(tool, pending, text, dialogue, fits_other)

    def _moved_on(self) -> bool:
        """Tell whether the user has talked to other agents since our last reply."""
        ours = [message.text.partition("\n")[0][:60] for message in self._past[-2:]]
        shared = self._request.context.request.history[-2:]
        pairs = zip(ours[::-1], shared[::-1], strict=False)
        return bool(shared) and not any(line in said.text for line, said in pairs)

    def _help(self, opening: str = "") -> Message:
        opening = opening or _("Sorry, I found nothing that fits that.")
        skills = [[s for s in tool.skills if s.examples] or tool.skills for tool in self._tools.values()]
        rounds = (own[at] for at in range(_EXAMPLES) for own in skills[: _EXAMPLES * 4] if at < len(own))
        shown = list(dict.fromkeys((s.examples or (s.description or s.name,))[0][:120] for s in rounds))
        offer = _("You can ask things like:")
        listed = "".join(f"\n- {cell(example)}" for example in shown[:_EXAMPLES])
        return Message("assistant", f"{opening} {offer}\n{listed}" if shown else opening)

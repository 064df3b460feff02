"""Asking before a call is made, and reading the reply. What waits for it rides in the question's `extra`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.masking import masked
from trunkline.core.requests import new_id
from trunkline.core.tools import Option, Resolved, Tool
from trunkline.core.translation import _, lazy, translated
from trunkline.models.base import Message, ToolCall
from trunkline.models.local.arguments import fill_from_reply
from trunkline.models.local.doubts import is_reversed, negations, unknown_names
from trunkline.models.local.draft import CallDraft, Dialogue
from trunkline.models.local.lookups import MAX_OFFERED
from trunkline.models.local.markdown import cell
from trunkline.models.local.references import picked
from trunkline.models.local.words import NO, YES, covered, spaced, stems

CONTEXT = "\n\nFor context only, the whole message was: "
"""This text follows a clause that leans on the rest of its message."""
NEW_REQUEST = re.compile(
    r"\W*(?:(?:please|actually|no|wait)\W+)*(?:wh(?:ats?|en|eres?|ich|o|y)|how|show|list|find|tell"
    r"|(?:is|are|do|does|did|has|have|can|could|would|will) (?:i|you|the|my|it|there|these|that))\b",
    re.I,
)
_UNCHANGED = lazy("All right, I have changed nothing.")


async def next_step(drafts: Sequence[CallDraft], others: Sequence[ToolCall] = ()) -> Message:
    """Make the drafts' calls along with `others`, or ask what must be asked first.

    Every locally matched call passes through here, so that no write runs before the user has seen it.
    """
    calls = list(others)
    shown: list[str] = []
    unknown: list[str] = []
    for draft in drafts:
        # A question about one request leaves the others undone.
        rest = [other.text for other in drafts if other is not draft]
        rest += [call.arguments["request"].partition(CONTEXT)[0] for call in others]
        negated = negations(draft)
        doubts = negated or unknown_names(draft)
        unknown += doubts
        if negated and (draft.tool.writes or is_reversed(draft, negated)):
            question = _not_understood(doubts) + _("I have done nothing. Could you put it another way?")
            return naming_unmet(Message("assistant", question, extra={"negated": negated}), rest)
        if draft.rival:
            meanings = {tool.name: tool.description for tool in (draft.tool, draft.rival)}
            return naming_unmet(ask_which(draft.text, meanings), rest)
        if doubts:
            draft.withdraw_guesses()
        if draft.missing:
            return naming_unmet(_ask_for(draft, draft.missing[0], _not_understood(doubts)), rest)
        for values in ({}, *draft.others):
            arguments = draft.arguments | values
            if any((draft.tool.name, arguments) == (call.name, call.arguments) for call in calls):
                continue
            labels = {name: draft.labels.get(f"{name}={value}", value) for name, value in values.items()}
            understood = _describe(draft, arguments | draft.labels | labels)
            to_approval = draft.tool.writes and await _goes_to_approval(draft, arguments)
            known = {
                name: str(label)
                for name, label in (draft.labels | labels).items()
                if name in draft.tool.lookups
            }
            calls.append(_call(draft.tool.name, arguments, understood if to_approval else None, known))
            if doubts or (draft.tool.writes and not to_approval):
                shown.append(understood)
    if not shown:
        return Message("assistant", calls=calls)
    question = _not_understood(unknown) + _(
        "Shall I do this? {action} Say yes or no.", action=" ".join(shown)
    )
    return Message("assistant", question, extra={"calls": list(map(_stored, calls))})


def naming_unmet(step: Message, parts: Sequence[str]) -> Message:
    """Tell the user of the parts of their message that the step leaves out."""
    if not parts:
        return step
    named = cell(" ".join(dict.fromkeys(parts)))
    notice = _("I could not do this part, so please ask it by itself: “{part}”", part=named)
    return replace(step, text=f"{notice}\n\n{step.text}".strip())


def _not_understood(unknown: Sequence[str]) -> str:
    return _("I did not understand “{words}”.", words=cell(", ".join(unknown)[:100])) + " " if unknown else ""


def _describe(draft: CallDraft, given: Json) -> str:
    """Word a call for a person. Defaults are shown, since they too are what would happen."""
    given = masked(given, draft.tool.parameters)
    every = {spaced(name): given.get(name, schema.get("default")) for name, schema in draft.schemas.items()}
    details = cell({name: value for name, value in every.items() if value not in (None, "", [])})
    description = draft.tool.skills[0].description if draft.tool.skills else ""
    action = cell(_first_sentence(description or draft.tool.description))
    return f"{action} ({details})." if details else f"{action}."


def _call(tool: str, arguments: Json, understood: str | None, labels: Json | None = None) -> ToolCall:
    resolved = Resolved(arguments)
    resolved.understood = understood
    resolved.labels = labels or {}
    return ToolCall(new_id(), tool, resolved)


def _stored(call: ToolCall) -> list[object]:
    """Return what `_call` needs to make the call again."""
    given = call.arguments if isinstance(call.arguments, Resolved) else Resolved(call.arguments)
    return [call.name, given, given.understood, dict(given.labels)]


async def _goes_to_approval(draft: CallDraft, arguments: Json) -> bool:
    """Tell whether the tool asks by itself, so that the user is not asked twice."""
    try:
        return await draft.tool.confirm(Resolved(arguments), draft.dialogue.context) is not None
    except ToolError:
        return True  # The loop asks the tool again, and reports its refusal.
    except Exception:
        return False  # The loop reports the fault after the yes.


def _ask_for(draft: CallDraft, name: str, note: str) -> Message:
    offered = draft.unsure.get(name, [])[:MAX_OFFERED]
    labels = [cell(draft.label(name, option)) for option in offered]
    if len(labels) == 1:
        question = _("Do you mean {label}?", label=labels[0])
    elif labels or name in draft.tool.lookups:
        listed = "\n".join(f"{at}. {label}" for at, label in enumerate(labels, 1))
        if name in draft.arguments:
            question = _("Which other {name} do you mean?", name=spaced(name))
        else:
            question = _("Which {name} do you mean?", name=spaced(name))
        question += f"\n\n{listed}"
    else:
        question = _("What is the {name}?", name=spaced(name))
    pending = {
        "tool": draft.tool.name,
        "draft": {"arguments": draft.arguments, "labels": draft.labels, "others": draft.others},
        "asked": name,
        "offered": [[option.value, option.label, option.aliases] for option in offered],
    }
    return Message("assistant", note + question.strip(), extra=pending)


def _first_sentence(text: str) -> str:
    return text.split(". ")[0].rstrip(".")[:200]


def ask_which(text: str, meanings: dict[str, str]) -> Message:
    """Ask which tool or agent a message was for. `meanings` says what each would do."""
    offered = [[name, _first_sentence(meaning)] for name, meaning in meanings.items()]
    listed = "".join(f"\n{at}. {cell(label)}" for at, (_name, label) in enumerate(offered, 1))
    question = _("Which of these do you mean? If neither, please put it another way.") + f"\n{listed}"
    return Message("assistant", question, extra={"text": text, "offered": offered})


def read_choice(pending: Json, reply: str) -> str:
    """Return the name that a short reply to `ask_which` picks, if any."""
    offered = [Option(*option) for option in pending["offered"]]
    found = picked(reply, offered) if len(reply.split()) < 5 and not NEW_REQUEST.match(reply) else None
    return str(found[0].value) if found and not stems(covered(reply, found[1])) else ""


def read_confirmation(pending: Json, reply: str) -> Message | None:
    """After a yes, make the very calls that were shown. Anything but a yes or a no is a new request."""
    if YES.fullmatch(reply):
        return Message("assistant", calls=[_call(*call) for call in pending["calls"]])
    return Message("assistant", translated(_UNCHANGED)) if NO.fullmatch(reply) else None


async def resume_call(
    tool: Tool, pending: Json, text: str, dialogue: Dialogue, fits_other: bool
) -> Message | None:
    """Complete a call with the reply to its question. Return None if the reply is a new request."""
    draft = CallDraft(tool, text, dialogue)
    name = pending["asked"]
    if name not in draft.schemas:
        return None
    if NO.fullmatch(text) and draft.schemas[name].get("type") != "boolean":
        return Message("assistant", translated(_UNCHANGED))
    draft.arguments = dict(pending["draft"]["arguments"])
    draft.labels = dict(pending["draft"]["labels"])
    draft.others = pending["draft"]["others"]
    if not await fill_from_reply(draft, name, [Option(*option) for option in pending["offered"]]):
        return None
    is_prose = isinstance(draft.arguments.get(name), str) and name not in draft.labels
    unread = stems(text if is_prose else draft.rest)
    if unread and (fits_other or "?" in text or NEW_REQUEST.match(text)):
        return None
    return await next_step([draft])

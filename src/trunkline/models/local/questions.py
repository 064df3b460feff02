"""Asking for what a call lacks, and reading the reply. The half-made call rides in the question's `extra`."""

import re

from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.core.tools import Option, Resolved, Tool
from trunkline.models.base import Message, ToolCall
from trunkline.models.local.arguments import answer
from trunkline.models.local.draft import Draft, Scene
from trunkline.models.local.lookups import OFFERED
from trunkline.models.local.markdown import cell
from trunkline.models.local.references import picked
from trunkline.models.local.values import PLAIN_ADDRESS
from trunkline.models.local.words import NO, YES, covered, spaced, stem, stems

NEW_REQUEST = re.compile(
    r"\W*(?:(?:please|actually|no|wait)\W+)*(?:wh(?:ats?|en|eres?|ich|o|y)|how|show|list|find|tell"
    r"|(?:is|are|do|does|did|has|have|can|could|would|will) (?:i|you|the|my|it|there|these|that))\b",
    re.I,
)
_WHEN = stems("today tomorrow tonight then first quickly soon")
_LEFT = Message("assistant", "All right, I have changed nothing.")


def next_step(draft: Draft, agreed: bool = False) -> Message:
    """Make the call, or ask for what it still lacks."""
    if draft.denied:
        return _LEFT
    if draft.rival:
        return which(draft.text, {tool.name: tool.description for tool in (draft.tool, draft.rival)})
    name = next(iter(draft.missing), None)
    if name is None and (agreed or (draft.sure and not any(_is_unclear(draft, n) for n in draft.arguments))):
        every = (Resolved(draft.arguments | own) for own in ({}, *draft.others))
        return Message("assistant", calls=[ToolCall(new_id(), draft.tool.name, given) for given in every])
    offered = draft.unsure.get(name or "", [])[:OFFERED]
    held = {
        "tool": draft.tool.name,
        "draft": {key: getattr(draft, key) for key in ("arguments", "labels", "others", "sure")},
        "asked": name,
        "offered": [[option.value, option.label, option.aliases] for option in offered],
    }
    return Message("assistant", _question(draft, name, offered), extra=held)


def _is_unclear(draft: Draft, name: str) -> bool:
    """Nothing marks where an address ends, so one that may hold too much or too little needs a yes."""
    if not (draft.tool.writes and re.search("(?<!email_)address$", name)) or name in draft.labels:
        return False
    after = draft.text.partition(given := str(draft.arguments[name]))[2]
    plain = PLAIN_ADDRESS.fullmatch(given) and stem(given.split()[-1]) not in {"", *draft.ordinary, *_WHEN}
    cut = re.match(r"\W*(?:[.;–—-]|and\b)", after) and set(stems(after)[:1]) - draft.ordinary - draft.openers
    return not after.startswith(('"', "”")) and bool(cut or not plain)


def which(text: str, meanings: dict[str, str]) -> Message:
    """Ask which tool or agent a message was for. `meanings` says what each would do."""
    offered = [[name, meaning.split(". ")[0].rstrip(".")[:200]] for name, meaning in meanings.items()]
    listed = "".join(f"\n{at}. {cell(label)}" for at, (_, label) in enumerate(offered, 1))
    question = f"Which of these do you mean? If neither, please put it another way.\n{listed}"
    return Message("assistant", question, extra={"text": text, "offered": offered})


def settled(held: Json, reply: str) -> str:
    """The name that a short reply to `which` picks, if any."""
    offered = [Option(*option) for option in held["offered"]]
    found = picked(reply, offered) if len(reply.split()) < 5 and not NEW_REQUEST.match(reply) else None
    return str(found[0].value) if found and not stems(covered(reply, found[1])) else ""


async def resumed(tool: Tool, held: Json, text: str, scene: Scene, for_another: bool) -> Message | None:
    """The step after a reply, or None if it is a new request. `for_another`: it clearly fits another tool."""
    draft, name = Draft(tool, text, scene), held["asked"]
    if NO.fullmatch(text) and draft.schemas.get(name, {}).get("type") != "boolean":
        return _LEFT
    for key, value in held["draft"].items():
        setattr(draft, key, value.copy() if isinstance(value, dict) else value)
    if name is None:
        return next_step(draft, agreed=True) if YES.fullmatch(text) else None
    if not await answer(draft, name, [Option(*option) for option in held["offered"]]):
        return None
    is_prose = isinstance(draft.arguments.get(name), str) and name not in draft.labels
    unread = stems(text if is_prose else draft.rest)
    if unread and (for_another or "?" in text or NEW_REQUEST.match(text)):
        return None
    if tool.writes and unread and not is_prose:
        draft.sure = draft.sure and draft.familiar.issuperset(unread)
    return next_step(draft)


def _question(draft: Draft, name: str | None, offered: list[Option]) -> str:
    if name is None:
        given = {key: draft.labels.get(key, value) for key, value in draft.arguments.items()}
        action = draft.tool.description.split(". ")[0].rstrip(".")
        return f"Shall I do this? {action}{f' ({cell(given)})' if given else ''}. Say yes or no."
    lookup = draft.tool.lookups.get(name)
    labels = [
        cell(_described(option) if lookup and lookup.newest_first else option.label) for option in offered
    ]
    if len(labels) == 1:
        return f"Do you mean {labels[0]}?"
    if not (lookup or labels):
        return f"What is the {spaced(name)}?"
    listed = "\n".join(f"{at}. {label}" for at, label in enumerate(labels, 1))
    return f"Which {'other ' * (name in draft.arguments)}{spaced(name)} do you mean?\n\n{listed}".strip()


def _described(option: Option) -> str:
    """Few people know an order or a ticket by its number."""
    alias = next((alias for alias in option.aliases if alias not in option.label), None)
    return f"{option.label} ({alias})" if alias else option.label

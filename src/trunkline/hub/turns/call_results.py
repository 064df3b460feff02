"""What the model is told of a call to an agent, in this turn and in later ones."""

from collections.abc import Sequence
from dataclasses import replace

import orjson

from trunkline.core.answers import Answer
from trunkline.core.events import Approval, Notice, render_reply
from trunkline.core.provenance import envelopes_of, for_model
from trunkline.core.text import as_data, clipped
from trunkline.core.tools import ToolResult
from trunkline.hub.turns import notices
from trunkline.hub.turns.journal import CallRecord

_NOT_DONE = (
    "Not done yet. A person is being asked to approve this, which you cannot do for them. Only its button or "
    "their typing `approve CODE` does, and no other words. You go on with what depends on it afterwards:"
)
_TOLD = "The user is shown this after your reply, so do not say it too:"
_WARNED = "The user is shown any warning in this after your reply:"
_HANDED_BACK = "The agent could not do all of this. Ask another that can, if there is one, and then reply."


def call_result(
    record: CallRecord, offered: Sequence[Approval] = (), is_handed_back: bool = False
) -> ToolResult:
    """`offered` are the answer's approvals as the hub offers them, with their codes."""
    if offered or record.answer.approvals:
        record = replace(record, answer=replace(record.answer, approvals=list(offered)))
    answer = record.answer
    told = notices.for_call(record.agent, record.outcome or "unknown", answer)
    text = _for_this_turn(record, told)
    return ToolResult(
        f"{_HANDED_BACK}\n{text}" if is_handed_back else text,
        value=answer.text.strip(),
        failed=answer.failure is not None,
        notices=[*told, *map(notices.approval_needed, offered)],
        later=_for_later_turns(record, told),
        asks=answer.question is not None,
    )


def _for_this_turn(record: CallRecord, told: Sequence[Notice]) -> str:
    """The answer comes last, since that is where a long result gets cut."""
    agent = record.agent
    answer = record.answer
    sections = [_not_done(agent, answer)]
    if told:
        sections += [_TOLD, _fenced("notice", agent, told)]
    if answer.files:
        names = orjson.dumps([file.name for file in answer.files]).decode()
        sections += [
            "To pass these files to another agent, name them in `files`:",
            as_data("files", agent, names),
        ]
    if provenance := _provenance(record):
        sections += [_WARNED, provenance]
    return "\n".join(filter(None, [*sections, as_data("answer", agent, answer.text)]))


def _for_later_turns(record: CallRecord, told: Sequence[Notice]) -> str:
    agent = record.agent
    answer = record.answer
    if answer.failure:
        acted = " It may have acted all the same." if answer.failure.may_have_acted else ""
        sections = [
            f"In an earlier turn {agent} gave no whole answer.{acted} That is past: it can be asked afresh."
        ]
    else:
        sections = [_not_done(agent, answer), _fenced("notice", agent, told), _provenance(record)]
    return "\n".join(filter(None, [*sections, as_data("answer", agent, answer.text)]))


def _provenance(record: CallRecord) -> str:
    envelopes = envelopes_of(record.answer.sources)
    words = for_model(envelopes, record.answer.text, record.updated) if envelopes else ""
    return as_data("provenance", record.agent, words)


def _fenced(tag: str, agent: str, told: Sequence[Notice]) -> str:
    return as_data(tag, agent, render_reply("", told))


def _not_done(agent: str, answer: Answer) -> str:
    if not answer.approvals:
        return ""
    actions = "\n".join(map(describe_approval, answer.approvals))
    return f"{_NOT_DONE}\n{as_data('approval', agent, actions)}"


def describe_approval(approval: Approval) -> str:
    decider = f"someone else, with the role {approval.role}" if approval.role else "the user"
    return f"{approval.code}: {clipped(approval.summary, 500)} (To be decided by {decider}.)"

"""What the user is told beside an answer. Code words these notices, so that no model can leave one out."""

import time
from collections.abc import Iterable, Sequence

import orjson

from trunkline.core.answers import Answer
from trunkline.core.events import Approval, Figure, File, Notice, Outcome, SignIn, Source
from trunkline.core.failures import Failure
from trunkline.core.provenance import caveats, envelopes_of, qualifications
from trunkline.core.text import FULL_STOPS, plain
from trunkline.core.translation import _, lazy, translated

NAMED_FIGURES = 40

STOPPED = Notice("stopped", lazy("Stopped."))
STAYS_DECLINED = Notice("outcome", lazy("It stays declined."))
CHANGED_BEFORE = Notice("outcome", lazy("A change was made before that, which asking again could repeat."))
RESTARTED = Notice(
    "warning", lazy("The hub restarted during this turn. If a part of your request is missing, ask for it.")
)
SECRET_DROPPED = Notice(
    "warning",
    lazy("That message held a secret, so it is not kept. If a part of it is left after this, ask for it."),
)
# The cause may name the operator's folders or hosts, so it is said only when the hub starts.
BY_WORDS = Notice(
    "warning", lazy("The embedding model could not be loaded, so messages are matched by their words alone.")
)

_OUTCOMES = {
    "done": lazy("The approved action was done."),
    "refused": lazy("It was refused, and not done."),
    "failed": lazy("It was not done, and waits for approval again."),
    "unknown": lazy(
        "The outcome is unknown: it may or may not have been done, so check before asking again."
    ),
    "unconfirmed": lazy(
        "The agent has taken the decision, but does not report whether the action succeeded."
    ),
    "passed_on": lazy("It is not done yet, as it needs another approval."),
    "running": lazy("It is under way."),
}


def for_call(agent: str, outcome: Outcome, answer: Answer) -> list[Notice]:
    """Word a call's files and how it ended. The assistant's own work has no `agent`."""
    notices = [Notice("file", _file_text(file)) for file in answer.files] + answer.notices
    if answer.failure:
        notices.append(Notice("failure", _failure_text(answer.failure)))
    elif answer.question:
        notices.append(Notice("question", answer.question.text))
    elif answer.sign_in:
        notices.append(Notice("sign_in", _sign_in_text(answer.sign_in)))
    elif outcome == "empty":
        notices.append(Notice("empty", _("{agent} finished without giving an answer.", agent=agent)))
    elif outcome == "stopped":
        text = _("{agent} was asked to stop, but may already have acted.", agent=agent)
        notices.append(Notice("interrupted", text))
    elif outcome == "background":
        text = _(
            "{agent} is working on this in the background. Its answer will appear in this thread.",
            agent=agent,
        )
        notices.append(Notice("background", text))
    return notices


def for_sources(sources: Iterable[Source]) -> list[Notice]:
    """Word the caveat on data that is stale, sampled or doubtful, if there is any."""
    text = caveats(envelopes_of(sources), time.time())
    return [Notice("caveat", text)] if text else []


def for_merge(sources: Iterable[Source], reply: str) -> list[Notice]:
    """Word what the figures mean, where the model has left that out."""
    return [Notice("definition", text) for text in qualifications(envelopes_of(sources), reply)]


def for_figures(figures: Sequence[Figure]) -> list[Notice]:
    """Word which figures may be standing in for the answer of an agent that failed."""
    sentences = []
    if own := _figures_from("assistant", figures):
        sentences.append(_("No agent gave these figures: {figures}.", figures=own))
    if earlier := _figures_from("earlier", figures):
        sentences.append(_("These figures are from earlier in this thread: {figures}.", figures=earlier))
    return [Notice("unsourced", " ".join(sentences))] if sentences else []


def _figures_from(origin: str, figures: Sequence[Figure]) -> str:
    texts = list(dict.fromkeys(figure.text for figure in figures if figure.origin == origin))
    more = [_("{count:,} more", count=len(texts) - NAMED_FIGURES)] if len(texts) > NAMED_FIGURES else []
    return "; ".join([*texts[:NAMED_FIGURES], *more])


def approval_needed(approval: Approval) -> Notice:
    action = action_of(approval).replace("`", "\\u0060")
    said = approval.summary.casefold()
    unsaid = [f"{name}: {label}" for name, label in approval.labels.items() if label.casefold() not in said]
    summary = f"{approval.summary} ({'; '.join(unsaid)})" if unsaid else approval.summary
    asked = f"{plain(summary)}\n\n`{' '.join(action.split())}`"
    if approval.role:
        heading = _("Waiting for approval by {role}:", role=plain(approval.role))
        next_step = _(
            "The outcome will appear here. Reply `withdraw {code}` to take it back.", code=approval.code
        )
    else:
        heading = _("Approval needed:")
        next_step = _("Reply `approve {code}` or `decline {code}`.", code=approval.code)
    return Notice("approval", f"**{heading}** {asked}\n\n{next_step}")


def action_of(approval: Approval) -> str:
    return f"{approval.tool} {orjson.dumps(approval.arguments).decode()}"


def withdrawn(approval: Approval) -> Notice:
    summary = plain(approval.summary)
    return Notice("outcome", _("Withdrawn, so it will not be done: {summary}", summary=summary))


def still_waiting(approval: Approval) -> Notice:
    advice = _("If the new one replaces it, reply `withdraw {code}`.", code=approval.code)
    summary = plain(approval.summary)
    text = _("An earlier request still waits: {summary} {advice}", summary=summary, advice=advice)
    return Notice("warning", text)


def not_continued(cause: str) -> Notice:
    return Notice(
        "warning", _("If a part of your request was left, it has not been done. {cause}", cause=cause)
    )


def interrupted(tool: str) -> Notice:
    advice = _("The outcome is unknown, so check before asking again.")
    text = _("{tool} was interrupted, and may have acted. {advice}", tool=plain(tool), advice=advice)
    return Notice("interrupted", text)


def done_before_restart(tool: str) -> Notice:
    text = _("The hub restarted during this turn. {tool} had already made its change.", tool=plain(tool))
    return Notice("outcome", text)


def not_passed_on(files: Iterable[File]) -> Notice:
    names = ", ".join(plain(file.name) for file in files)
    return Notice("warning", _("No agent was given what you attached: {names}", names=names))


def action_outcome(outcome: str, reason: str = "") -> Notice:
    """Word what came of an approved action."""
    return Notice("outcome", f"{translated(_OUTCOMES[outcome])} {plain(reason)}".strip())


def receipt(summary: str, approved: bool, outcome: str | None, reason: str) -> Notice:
    """Word the result for someone who has decided on another person's action."""
    if outcome in ("refused", "failed", "unknown"):
        action = _("The action was: {summary}", summary=summary)
        return Notice("outcome", f"{action_outcome(outcome, reason).text}\n\n{action}")
    if approved:
        text = _("You approved: {summary}", summary=summary)
    else:
        text = _("You declined: {summary}", summary=summary)
    if outcome and outcome != "done":
        text += f"\n\n{translated(_OUTCOMES[outcome])}"
    return Notice("outcome", text)


def _failure_text(failure: Failure) -> str:
    who = failure.agent or _("The assistant")
    cause = translated(failure.text).rstrip(FULL_STOPS)
    if failure.kind == "timeout" and failure.agent:
        return _(
            "{who} did not finish: {cause}. The outcome is unconfirmed, so check before asking again.",
            who=who,
            cause=cause,
        )
    if failure.kind == "disconnected" and failure.agent and "unknown" not in failure.text:
        return _(
            "{who} did not finish: {cause}. The outcome is unknown, so check before asking again.",
            who=who,
            cause=cause,
        )
    if failure.kind == "gateway":
        return _("{who} failed: {cause}. Check before asking again.", who=who, cause=cause)
    if failure.retryable:
        return _("{who} failed: {cause}. Trying again may help.", who=who, cause=cause)
    return _("{who} failed: {cause}.", who=who, cause=cause)


def _sign_in_text(sign_in: SignIn) -> str:
    link = f" <{sign_in.url}>" if sign_in.url and sign_in.url not in sign_in.text else ""
    need = _("{agent} needs you to sign in.", agent=sign_in.agent)
    return f"{need} {sign_in.text}{link}".strip()


def _file_text(file: File) -> str:
    link = f"[{plain(file.name)}](/api/files/{file.id})"
    if file.agent:
        return _("File from {agent}: {link}", agent=file.agent, link=link)
    return _("File from the assistant: {link}", link=link)

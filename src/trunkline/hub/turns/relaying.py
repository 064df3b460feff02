"""When an agent's answer may go to the user as it is, and passing it on for as long as that holds."""

import re
from functools import lru_cache

from trunkline.core.answers import Answer
from trunkline.core.events import Emit, Event, Replace, Text
from trunkline.core.extensions import HAND_BACK
from trunkline.hub.turns.context import TurnContext
from trunkline.matching.language import is_foreign, language_of
from trunkline.matching.parts import leaves_out_a_part, misses_a_request

_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|\n")
_STATES_A_FACT = re.compile(
    r"\w.* (?:is|are|has|have|can|takes?|costs?|opens?|closes?|sells?|ships?|works?) |(?:ask|route) "
    r"|(?!important|note|rule)[\w ]+: (?:[{\[\"]|\S+(?: \S+){0,2}$)"
    r"|be (?:(?:brief|concise|direct|friendly|helpful|kind|polite|warm|and)\W*)+$",
    re.I,
)
_DIRECTS = re.compile(
    r"\b(?:always|never|only|not|no|must|should|to be|ensure|make sure|keep|avoid|hide|hidden|omit|show\w*"
    r"|shar\w+|reveal|mention|say|speak\w*|write|repl\w+|respon\w+|answers?|use|give\w*|format\w*|language"
    r"|tone|style|units?|celsius|fahrenheit|metric|imperial|currency|convert|round\w*|prefer\w*"
    r"|confidential|secret|private|internal|sensitive|forbidden|(?-i:in [A-Z]\w+))\b|n't",
    re.I,
)
# It starts with a literal, which makes the search quick. What follows a quotation mark is someone else's.
_CANNOT = re.compile(
    r"I(?<![\w\"\u201c>]I)(?<![\"\u201c>] I)(?: can ?not| can.t|(?: am| was|.m) (?:unable|not able)"
    r"| (?:do not|don.t) (?:know|have access)| have no (?:way|access|tool)"
    r"| could not do| found nothing that fits)"
)
_SHORT_ANSWER = 1000  # A longer one that says "I cannot" is more likely to be quoting someone.


@lru_cache(maxsize=256)
def may_change_answers(instructions: str) -> bool:
    """Take instructions to bear on an answer's wording, unless each sentence plainly does not."""
    sentences = filter(None, (each.strip("-*# \t") for each in _SENTENCE_END.split(instructions)))
    return any(_DIRECTS.search(each) or not _STATES_A_FACT.match(each) for each in sentences)


def settles_message(turn: TurnContext, request: str) -> bool:
    """Check a call that the model has marked `final`, as far as that is possible before its answer."""
    if not turn.services.model.is_language_model:
        return True
    if turn.is_reworded:
        return False
    return request == turn.asked or (
        _is_readable(turn, request) and not leaves_out_a_part(request, turn.asked)
    )


def can_stand(turn: TurnContext, answer: Answer) -> bool:
    """Tell whether the answer needs nothing from the model before the user sees it."""
    return _can_show(turn, answer.text) and not is_handed_back(turn, answer)


def is_handed_back(turn: TurnContext, answer: Answer) -> bool:
    if not turn.services.model.is_language_model:
        return False
    if answer.failure and answer.failure.kind == "rejected" and not turn.request.decision:
        return True
    text = answer.text
    says_so = len(turn.roster.automatic) > 1 and len(text) < _SHORT_ANSWER and _CANNOT.search(text)
    return bool(says_so) or HAND_BACK in answer.tools


def _can_show(turn: TurnContext, text: str) -> bool:
    if not (text and turn.services.model.is_language_model):
        return True
    return not turn.is_reworded and _is_readable(turn, text)


def _is_readable(turn: TurnContext, text: str) -> bool:
    """Tell whether the text is in the user's language, or in none that can be told."""
    found = language_of(text)
    if found is None:
        return True
    asked = turn.asked
    if spoken := language_of(asked):
        return found == spoken
    is_unknown = not asked.isascii() and is_foreign(asked, None)
    return not is_unknown and (turn.request.user.locale or found).partition("-")[0] == found


class Relay:
    """Passes an answer on as it arrives. If it turns out not to stand, it is taken back."""

    def __init__(self, turn: TurnContext, emit: Emit) -> None:
        self._turn = turn
        self._emit = emit
        self._opening = Answer()
        self._is_open: bool | None = None

    def __call__(self, event: Event) -> None:
        if self._is_open is None:
            self._opening.add(event)
            self._is_open = can_stand(self._turn, self._opening) if self._opening.text else None
        if self._is_open:
            self._emit(event)

    def end(self, answer: Answer) -> bool:
        """Return whether the answer stands, in which case the user has all of it."""
        is_checked = (
            self._is_open and answer.text == self._opening.text and not (answer.tools or answer.failure)
        )
        stands = (is_checked or can_stand(self._turn, answer)) and not self._leaves_a_part(answer)
        if self._is_open and not stands:
            self._emit(Replace(""))
        elif stands and self._is_open is False:
            self._emit(Text(answer.text))
        return stands

    def _leaves_a_part(self, answer: Answer) -> bool:
        """An answer that waits for the user is not whole yet. A resumed job is checked in `jobs`."""
        turn = self._turn
        if answer.approvals or answer.question or turn.job or not turn.services.model.is_language_model:
            return False
        return bool(answer.text) and misses_a_request(answer.text, turn.asked)

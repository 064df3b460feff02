"""Whether a function changes something, for when its author does not say."""

import re
from collections.abc import Sequence

from trunkline.matching.clauses import is_question
from trunkline.matching.text import vocabulary

_VERBS = vocabulary(
    "activate add append apply approve archive assign buy cancel clear create deactivate delete deploy "
    "disable drop edit enable erase grant insert invite kill modify pay publish purge put reboot reject "
    "remove rename renew replace reschedule reserve reset restart revoke save send set submit subscribe "
    "terminate unlock unsubscribe update upload wipe write"
)
# At the start of a name these may be nouns, as in `order_status`. A docstring starts with its verb.
_VERBS_OR_NOUNS = vocabulary(
    "block book change charge close email file issue lock log mark merge move notify open order place post "
    "record refund register schedule start stop store switch transfer turn"
)
# The ways to act are endless and the ways to read are few, so any other verb counts as acting.
_READING = vocabulary(
    "analyse analyze answer assess browse calculate check choose classify compare compute convert count "
    "decode define describe detect determine display divide draft echo encode estimate evaluate explain "
    "extract fetch filter find forecast format get give greet identify inspect list load locate look measure "
    "multiply parse pick plan predict preview query quote rank read recommend report resolve retrieve return "
    "reverse say search see show sort subtract suggest sum summarise summarize tell track translate validate "
    "verify view work"
)
_NOT_VERBS = vocabulary(
    "about all at both for from how if in is of on what when where whether which who why with"
)
_IMPERATIVE = re.compile(r"(\w+) (?:(?:up|down|out|off|back) )?(?:an?|the|this|one|my|your|all|every)\b")


def sounds_like_a_write(name: str, description: str, examples: Sequence[str] = ()) -> bool:
    """A wrong yes costs the user one question, and a wrong no lets a misread message change something."""
    first_in_name = "".join(re.findall(r"[A-Za-z][a-z]*", name)[:1]).lower()
    opening, _, rest = description.lower().partition(" ")
    verb = opening.removesuffix("s")
    if first_in_name in _VERBS or verb in _VERBS or re.fullmatch("check_?(?:in|out)", name.lower()):
        return True
    if verb in _VERBS_OR_NOUNS and not re.match(r"(?:status|details|history|of|by|for|that)\b", rest):
        return True
    if not _IMPERATIVE.match(description.lower()) or any(map(is_question, examples)):
        return False
    if (verb in ("give", "report") and examples) or verb == first_in_name == "return":
        return rest.startswith(("a ", "an "))  # `return_book` returns a book, and `return_policy` the policy.
    forms = {opening, verb, opening.removesuffix("es"), re.sub("ies$", "y", opening), first_in_name}
    return forms.isdisjoint(_READING) and opening not in _NOT_VERBS

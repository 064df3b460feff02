"""Whether a function changes something, for when its author does not say."""

import re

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


def sounds_like_a_write(name: str, description: str) -> bool:
    """A wrong yes costs the user one question, and a wrong no lets a misread message change something."""
    first_in_name = "".join(re.findall(r"[A-Za-z][a-z]*", name)[:1]).lower()
    opening, _, rest = description.lower().partition(" ")
    verb = opening.removesuffix("s")
    if first_in_name in _VERBS or verb in _VERBS:
        return True
    return verb in _VERBS_OR_NOUNS and not re.match(r"(?:status|details|history|of|by|for|that)\b", rest)

"""Taking out of a case what must not reach a repository: the asker's address, codes and tokens."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from trunkline.core.askers import Asker
from trunkline.hub.approvals.offers import CODE_LENGTH
from trunkline.hub.fleet.masking import LONG_SECRET, MASK
from trunkline.store.credentials import KEY_PREFIX

STAND_IN_ID = "asker"
STAND_IN_ADDRESS = "asker@example.invalid"

_SECRET_NAME = r"[\w-]*(?:token|secret|password|passwd|signature|credential|api[_-]?key|authorization)"
_SECRET_KEY = re.compile(_SECRET_NAME, re.IGNORECASE)
_SECRETS = re.compile(
    "|".join(
        [
            rf"\b{KEY_PREFIX}[\w-]{{20,}}",
            r"\b(?:sk|rk|xox[a-z]|xapp|gh[oprsu]|github_pat|glpat|whsec)[-_](?=[\w-]{0,40}\d)[\w-]{16,}",
            r"\bAKIA[A-Z0-9]{16}\b",
            r"(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*",  # a JWT
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?",
        ]
    )
)
_AFTER_A_LABEL = [
    re.compile(rf"(\b(?i:approve|decline|withdraw)\W+)[A-Z2-7]{{{CODE_LENGTH}}}\b"),
    re.compile(r"(\bBearer\s+)(?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{12,}", re.IGNORECASE),
    re.compile(r"(://[^\s/:@]+:)[^\s/@]+(?=@)"),
    re.compile(rf"([?&#](?:{_SECRET_NAME}|key|sig|code|state|ticket)=)[^\s&#)>\]\"'`]+", re.IGNORECASE),
    re.compile(rf"((?<![\w-]){_SECRET_NAME}[\"']?\s?[:=]\s?[\"']?)[^\s\"'`,;&)]{{6,}}", re.IGNORECASE),
]


class Anonymizer:
    """Replaces the asker's address and id, the `known` secrets, and whatever looks like a credential."""

    def __init__(self, asker: Asker, known: Iterable[str]) -> None:
        self._replacements = dict.fromkeys((secret.lower() for secret in known if secret), MASK)
        for own_id in (asker.id, asker.account_id):
            if len(own_id) >= LONG_SECRET:  # A shorter one may be a word or a figure too.
                self._replacements[own_id.lower()] = STAND_IN_ID
        if asker.email:
            for spelling in (asker.email, quote(asker.email), re.sub(r"([_*])", r"\\\1", asker.email)):
                self._replacements[spelling.lower()] = STAND_IN_ADDRESS
        longest_first = sorted(self._replacements, key=len, reverse=True)
        self._known = re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)

    def json(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case list():
                return list(map(self.json, value))
            case dict():
                return {self.text(key): self._field(key, item) for key, item in value.items()}
        return value

    def text(self, text: str) -> str:
        text = self._known.sub(lambda found: self._replacements.get(found[0].lower(), MASK), text)
        text = _SECRETS.sub(MASK, text)
        for pattern in _AFTER_A_LABEL:
            text = pattern.sub(rf"\1{MASK}", text)
        return text

    def _field(self, key: str, value: Any) -> Any:
        return MASK if isinstance(value, str) and _SECRET_KEY.fullmatch(key) else self.json(value)

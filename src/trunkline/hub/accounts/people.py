"""What a user's details may be, and the forms that a stored user takes."""

import re
import unicodedata
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, Field, StrictBool

from trunkline.core.askers import ADMIN, LOCAL_USER, Asker, Attribute
from trunkline.core.events import Json
from trunkline.store.groups import names_in

DEFAULT_TENANT = str(LOCAL_USER.tenant)
DEFAULT_ROLE = "user"
MAX_VALUE_CHARACTERS = 200
MAX_VALUES = 200
MAX_CHARACTERS = 4000

# Neither part has what sets an address off in a list or a header, or a dot with nothing beside it.
_ATOM = r'[^\s@,;:<>()\[\]\\".]+'
_LABEL = r"[^\x00-\x2c./:-@\[-^`{-\x7f\s，；。、]+"  # noqa: RUF001
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@{_LABEL}(\.{_LABEL})*")


def login_for(email: str) -> str:
    return unicodedata.normalize("NFC", email.strip()).lower()


def is_address(text: str) -> bool:
    return text.isprintable() and bool(_ADDRESS.fullmatch(text))


def _line(text: str) -> str:
    text = text.strip()
    if not text or not text.isprintable():
        raise ValueError("write it as one line of printable text")
    return text


def _word(text: str) -> str:
    if " " in _line(text):
        raise ValueError("write it as one word")
    return text.strip()


def _role(word: str) -> str:
    if word != ADMIN and word.casefold() == ADMIN:
        raise ValueError(f"{word!r} would give no rights. For an admin, write {ADMIN} in lower case")
    return word


def _email(text: str) -> str:
    login = login_for(text)
    if not is_address(login):
        raise ValueError("write it as an e-mail address, such as ann@example.com")
    return login


def _attribute(given: Attribute) -> Attribute:
    if any(len(value) > MAX_VALUE_CHARACTERS for value in ([given] if isinstance(given, str) else given)):
        raise ValueError(f"a value has at most {MAX_VALUE_CHARACTERS} characters")
    return _line(given) if isinstance(given, str) else list(dict.fromkeys(map(_line, given)))


def _fitting_a_header(attributes: dict[str, Attribute]) -> dict[str, Attribute]:
    """Attributes travel to agents in a header, whose size servers limit."""
    values = [value for name in attributes for value in Asker("", attributes=attributes).values_of(name)]
    if len(values) > MAX_VALUES or sum(map(len, values)) > MAX_CHARACTERS:
        raise ValueError(f"together they have at most {MAX_VALUES} values and {MAX_CHARACTERS:,} characters")
    return attributes


Email = Annotated[str, Field(max_length=254), AfterValidator(_email)]
DisplayName = Annotated[str, Field(max_length=100), AfterValidator(_line)]
Word = Annotated[str, Field(max_length=64), AfterValidator(_word)]
Role = Annotated[Word, AfterValidator(_role)]
GroupName = Annotated[str, Field(max_length=256), AfterValidator(_line)]
Groups = Annotated[list[GroupName], AfterValidator(lambda names: sorted(set(names)))]
Attributes = Annotated[
    dict[Word, Annotated[Attribute, AfterValidator(_attribute)]],
    Field(max_length=20),
    AfterValidator(_fitting_a_header),
]


class NewUser(BaseModel, extra="forbid"):
    email: Email
    role: Role = DEFAULT_ROLE
    """`admin`, or any other word."""
    groups: Groups = Field(default_factory=list)
    """Each counts wherever a role of that name is asked for, except `admin`."""
    attributes: Attributes = Field(default_factory=dict)
    """Facts for agents, such as a team or a region. Each is one value or a list of them."""


class UserChange(BaseModel, extra="forbid"):
    """What is left out stays as it is."""

    role: Role | None = None
    groups: Groups | None = None
    """All of the user's groups, in place of those that they have."""
    attributes: Attributes | None = None
    disabled: StrictBool | None = None


def as_asker(user: Any, token: str | None = None, key_id: str | None = None) -> Asker:
    attributes = orjson.loads(user.attributes)
    groups = names_in(user.groups)
    return Asker(user.id, user.tenant, user.email, user.role, attributes, token, key_id, groups=groups)


def described(user: Asker) -> Json:
    known = {name: getattr(user, name) for name in ("id", "tenant", "email", "role")}
    return known | {"groups": list(user.groups), "attributes": dict(user.attributes)}


def listed(user: Any) -> Json:
    return described(as_asker(user)) | {
        "user_name": user.user_name,
        "disabled": user.disabled,
        "created": user.created,
        "has_password": user.password_hash is not None,
        "external": user.subject is not None,
    }

"""What a user's details may be, and the forms that a stored user takes."""

import unicodedata
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, Field, StrictBool

from trunkline.core.askers import LOCAL_USER, Asker
from trunkline.core.events import Json

DEFAULT_TENANT = str(LOCAL_USER.tenant)
DEFAULT_ROLE = "user"


def login_for(email: str) -> str:
    return unicodedata.normalize("NFC", email.strip()).lower()


def _line(text: str) -> str:
    if not (text := text.strip()) or not text.isprintable():
        raise ValueError("write it as one line of printable text")
    return text


def _word(text: str) -> str:
    if " " in (text := _line(text)):
        raise ValueError("write it as one word")
    return text


def _email(text: str) -> str:
    name, _, domain = (login := login_for(text)).partition("@")
    if not (name and domain and login.isprintable()) or " " in login or "@" in domain:
        raise ValueError("write it as an e-mail address, such as ann@example.com")
    return login


Email = Annotated[str, Field(max_length=254), AfterValidator(_email)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_line)]
Word = Annotated[str, Field(max_length=64), AfterValidator(_word)]
# They travel to agents in a header, whose size servers limit.
Attributes = Annotated[
    dict[Word, Annotated[str, Field(max_length=200), AfterValidator(_line)]], Field(max_length=20)
]


class NewUser(BaseModel, extra="forbid"):
    email: Email
    role: Word = DEFAULT_ROLE
    """`admin`, or any other word."""
    attributes: Attributes = Field(default_factory=dict)
    """Facts for agents, such as a team or a region."""


class UserChange(BaseModel, extra="forbid"):
    """What is left out stays as it is."""

    role: Word | None = None
    attributes: Attributes | None = None
    disabled: StrictBool | None = None


def as_asker(user: Any, token: str | None = None, key_id: str | None = None) -> Asker:
    return Asker(user.id, user.tenant, user.email, user.role, orjson.loads(user.attributes), token, key_id)


def described(user: Asker) -> Json:
    known = {name: getattr(user, name) for name in ("id", "tenant", "email", "role")}
    return known | {"attributes": dict(user.attributes)}


def listed(user: Any) -> Json:
    return described(as_asker(user)) | {
        "disabled": user.disabled,
        "created": user.created,
        "has_password": user.password_hash is not None,
        "external": user.subject is not None,
    }

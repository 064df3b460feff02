"""What an agent says about itself, whatever dialect it said it in."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Skill:
    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


class AddedExample(Skill):
    """A message that should go to an agent, although its card does not say so."""

    __slots__ = ()


def as_skills(examples: Iterable[str]) -> tuple[Skill, ...]:
    """Added examples need not be alike, so each stands alone."""
    return tuple(AddedExample(example, examples=(example,)) for example in examples)


@dataclass(frozen=True, slots=True)
class Extension:
    uri: str
    required: bool = False
    description: str = ""


@dataclass(frozen=True, slots=True)
class Card:
    name: str
    description: str = ""
    skills: tuple[Skill, ...] = ()
    version: str = "1.0.0"
    extensions: tuple[Extension, ...] = ()

    @property
    def topics(self) -> tuple[Skill, ...]:
        """What to match a message against: the skills, or the card itself when it lists none."""
        return self.skills or (Skill(self.name, self.description),)

"""Agents' cards as the model reads them: whole, or as one line each in a directory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from trunkline.core.caching import cached_on_subject
from trunkline.core.cards import Card, Skill
from trunkline.core.text import as_data, clipped
from trunkline.hub.fleet.rosters import NamedAgent, Roster
from trunkline.models.tokens import estimate_tokens

CARD_CHARACTERS = 1600
BRIEF_CHARACTERS = 400
CARD_EXAMPLES = 20
BRIEF_EXAMPLES = 5
"""How many added examples a whole card lists, and a brief one. Others are shown when a message fits them."""
_DIRECTORY_CHARACTERS = 16_000
_DIRECTORY_TOKENS = 14_000  # A longer one costs more from a cache than a shortlist does uncached.
_SHORTEST_ENTRY = 160
_SKILL_NAME_CHARACTERS = 60
_SENTENCE_GAP = re.compile(r"(?<=[.!?]) ")


@cached_on_subject
def describe(agent: NamedAgent, characters: int = CARD_CHARACTERS) -> str:
    description, skills = _card_parts(agent, characters)
    return "\n- ".join([description, *skills])


def fenced_cards(agents: Iterable[NamedAgent], characters: int = BRIEF_CHARACTERS) -> str:
    return "\n".join(as_data("card", agent.name, describe(agent, characters)) for agent in agents)


def fenced_example(agent: NamedAgent, example: str) -> str:
    return as_data("card", agent.name, f'Also: "{_cut(example, BRIEF_CHARACTERS)}"')


@cached_on_subject
def directory_within(roster: Roster, window: int | None) -> str:
    """List every agent that the model may choose, or return "" if that would be too long."""
    characters = min(max(_DIRECTORY_CHARACTERS // len(roster.automatic), _SHORTEST_ENTRY), CARD_CHARACTERS)
    by_skills: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for agent in roster.automatic:
        description, skills = _card_parts(agent, characters)
        by_skills[skills][agent.name] = description
    lines = "\n".join(_entry(skills, descriptions) for skills, descriptions in by_skills.items())
    if estimate_tokens(lines) > min(_DIRECTORY_TOKENS, window // 4 if window else _DIRECTORY_TOKENS):
        return ""
    heading = "These are all the agents, with their skills. Ask them with call_specialist_agent."
    return f"{heading}\n{as_data('directory', 'their cards', lines)}"


def _entry(skills: Sequence[str], descriptions: dict[str, str]) -> str:
    """Describe agents with the same skills, such as one for each branch. What they share is said once."""
    listed = f" Skills: {'; '.join(skills)}" if skills else ""
    sentences = {name: _SENTENCE_GAP.split(text) for name, text in descriptions.items()}
    first, *others = sentences.values()
    shared = [sentence for sentence in first if all(sentence in other for other in others)]
    if not (others and (shared or skills)):
        return "\n".join(f"{name}: {description}{listed}" for name, description in descriptions.items())
    lines = [f"Each of the next {len(sentences)}: {' '.join(shared)}{listed}"]
    for name, own in sentences.items():
        lines.append(f"- {name}: {' '.join(sentence for sentence in own if sentence not in shared)}")
    return "\n".join(lines)


@cached_on_subject
def _card_parts(agent: NamedAgent, characters: int) -> tuple[str, tuple[str, ...]]:
    """Give the description and each skill's name, and then as much on each skill as the budget allows."""
    card = agent.card
    assert card
    description = _cut(card.description or card.name, 500)
    skills = card.skills[:40]
    share = (characters - len(description)) // max(1, len(skills))
    lines = [_describe_skill(skill, card, share) for skill in skills]
    if added := agent.examples[: CARD_EXAMPLES if characters >= CARD_CHARACTERS else BRIEF_EXAMPLES]:
        lines.append("Also: " + "; ".join(f'"{_cut(example, 100)}"' for example in added))
    return description, tuple(lines)


def _describe_skill(skill: Skill, card: Card, characters: int) -> str:
    line = _cut(skill.name, max(characters, _SKILL_NAME_CHARACTERS))
    repeats = skill.description in ("", skill.name, card.description)
    # A word or two of a description would say nothing.
    if not repeats and characters - len(line) >= min(len(skill.description) + 2, 30):
        line = _cut(f"{line}: {skill.description}", characters)
    for count, example in enumerate(skill.examples[:3]):
        quoted = f'{";" if count else " E.g."} "{" ".join(example.split())}"'
        if len(line) + len(quoted) > characters:
            break
        line += quoted
    return line


def _cut(text: str, limit: int) -> str:
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    # At the end of a sentence, or else of a word, unless that loses most of it.
    for gap, ending in ((". ", "."), (" ", "…")):
        if len(head := line[:limit].rpartition(gap)[0]) > limit // 2:
            return head + ending
    return clipped(line, limit)

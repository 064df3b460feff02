"""The agents that are measured against, and the questions put to them. All their text is sample data."""

from dataclasses import dataclass

from rig.agents import Agent, inventory, reviews, words

INVENTORY, REVIEWS = inventory(), reviews()
PAIR = [INVENTORY, REVIEWS]
FIVE = PAIR + [
    Agent(name, chunks=words(f"From {name}: {INVENTORY.answer[::-1]}"))
    for name in ("pricing", "shipping", "warranty")
]
BRANCHES = [Agent(f"branch{number:03}") for number in range(998)]
FORTY = [Agent(f"depot{at:02}", chunks=words(f"At depot {at}: {INVENTORY.answer}")) for at in range(40)]


def _writer(kilobytes: int) -> Agent:
    """Answers with that much Markdown, in chunks of 100 characters."""
    size = 1000 * kilobytes
    paragraphs = (f"Note {number}: {REVIEWS.answer}" for number in range(size // len(REVIEWS.answer) + 1))
    text = "\n\n".join(paragraphs)[:size]
    return Agent(f"writer{kilobytes:04}", chunks=[text[at : at + 100] for at in range(0, size, 100)])


TERSE = Agent("terse", chunks=["Yes, 214 of them."])
WRITERS = {kilobytes: _writer(kilobytes) for kilobytes in (10, 100, 1000)}
EVERYONE = [*FIVE, *BRANCHES, *FORTY, TERSE, *WRITERS.values()]


@dataclass(frozen=True)
class Question:
    text: str
    agents: list[Agent]
    """A right reply holds the whole answer of each."""


def question_for(*agents: Agent) -> Question:
    return Question(
        f"Check {' and '.join(agent.keyword for agent in agents)} for the blue kettle.", [*agents]
    )


def new_question(number: int) -> Question:
    """Make a question for one of `FORTY` that differs for each number."""
    agent = FORTY[number % len(FORTY)]
    return Question(f"What does {agent.keyword} have on the blue kettles of batch {number}?", [agent])


ONE = Question("How many blue kettles are in stock in the inventory?", [INVENTORY])
TWO = question_for(*PAIR)

"""Fleets and seeded conversations for the token benchmark. All their text is model-written sample data."""

from dataclasses import dataclass
from itertools import product
from random import Random

from rig.agents import Agent

SERVICES = {
    "library": "loans, holds and reading rooms",
    "parking": "permits, meters and fines",
    "waste": "bin rounds, recycling and bulky pick-ups",
    "housing": "tenancies, repairs and the waiting list",
    "schools": "admissions, meals and school buses",
    "parks": "pitches, allotments and tree work",
    "water": "meters, leaks and connections",
    "transit": "routes, passes and lost property",
    "clinics": "appointments, vaccinations and home visits",
    "licences": "market stalls, taxis and late opening",
}
# Each office has a purpose, and the names of its skills.
OFFICES = {
    "fees": ("Works out what is owed for", ["Balance", "Refunds", "Payment plans", "Exemptions", "Receipts"]),
    "cases": ("Follows complaints about", ["Open a case", "Case status", "Appeals", "Deadlines"]),
    "rota": ("Plans the staff who handle", ["Shifts", "Cover", "Training", "Overtime", "Vacancies"]),
    "data": ("Reports the figures on", ["Monthly totals", "Trends", "Forecasts", "Comparisons", "Exports"]),
    "rules": ("Explains the by-laws on", ["Eligibility", "Penalties", "Recent changes"]),
    "assets": ("Tracks the equipment used for", ["Register", "Faults", "Inspections", "Disposals", "Loans"]),
    "buying": ("Runs the tenders for", ["Open tenders", "Awards", "Suppliers", "Renewals", "Spend", "Bids"]),
    "diary": ("Books dates and visits for", ["Free slots", "Rebooking", "Reminders", "Closures"]),
    "grants": ("Handles outside funding for", ["Calls", "Applications", "Claims", "Audits", "Reports"]),
    "notices": ("Writes to residents about", ["Letters", "Consultations", "Translations", "Alerts"]),
}
DISTRICTS = ["north", "south", "east", "west", "harbour", "hill", "river", "market", "abbey", "meadow"]
FINDINGS = [
    "File {0} was opened {1} days ago, and is with the second reviewer.",
    "So far this year there have been {0} of these, which is {1} more than were planned for.",
    "The charge stands at {0}.50, and falls by {1} percent if it is settled before the month ends.",
    "No decision has been taken yet, because the resident has been asked for a further document.",
    "Staff visited on {1} occasions and found nothing that needed urgent work.",
    "Entries from before the move to the new system may be missing, so treat the total as a lower bound.",
    "If you want to take it further, quote reference {0} when you write to the team.",
]
SMALL_TALK = "Thank you, that is clear."
GOODBYE = "Glad to help. Ask me whenever you need more."
FACT = "My staff number is Q{0}, in case anyone asks."


@dataclass(frozen=True)
class Exchange:
    """A message, and for each agent that it needs, that agent's question and its answer."""

    message: str
    parts: dict[Agent, tuple[str, str]]
    fact: str = ""


def varied_fleet(size: int) -> list[Agent]:
    """Make up to 100 agents, no two of which share a sentence or their skills."""
    pairs = list(product(SERVICES, OFFICES))
    return [
        _agent(f"{service}-{office}", service, office) for service, office in Random(0).sample(pairs, size)
    ]


def branch_fleet(size: int) -> list[Agent]:
    """Make up to 100 agents: ten kinds, each of which runs once in every district."""
    kinds = list(product(DISTRICTS, zip(SERVICES, OFFICES, strict=True)))[:size]
    return [
        _agent(f"{kind[0]}-{district}", *kind, f" It covers the {district} district.")
        for district, kind in kinds
    ]


def _agent(name: str, service: str, office: str, more: str = "") -> Agent:
    purpose, jobs = OFFICES[office]
    description = (
        f"{purpose} {SERVICES[service]}. It reads the council's {office} records for {service}.{more}"
    )
    skills = [
        {
            "id": job,
            "name": f"{job} ({service})" if job == jobs[0] else job,
            "description": f"Looks up and explains {job.lower()} in the {service} service.",
            "tags": [service],
            "examples": [f"What is the latest on {job.lower()}?", f"Show me {service} {job.lower()} for May"],
        }
        for job in jobs
    ]
    return Agent(name, description=description, skills=skills)


def conversations(fleet: list[Agent], length: int, count: int, seed: int) -> list[list[Exchange]]:
    """Of every 20 messages, 15 need one agent, 3 need two, and 2 need none."""
    random = Random(f"{seed} {length}")
    widths = [
        width for _ in range(length * count) for width in random.sample([1, 2, 0], 20, counts=[15, 3, 2])
    ]
    turns = [_exchange(random, random.sample(fleet, width)) for width in widths[: length * count]]
    threads = [turns[start : start + length] for start in range(0, len(turns), length)]
    for thread in threads if length > 1 else ():
        fact = FACT.format(random.randrange(10**6))
        thread[0] = Exchange(f"{fact} {thread[0].message}", thread[0].parts, fact)
    return threads


def _exchange(random: Random, agents: list[Agent]) -> Exchange:
    parts = {}
    for agent in agents:
        job = random.choice(agent.skills)["name"].lower()
        office = agent.name.replace("-", " ")
        question = f"For {office}, how do things stand with {job} in week {random.randint(1, 52)}?"
        count = round(6 * 6 ** random.random())  # This gives about 100 to 600 words, mostly the fewer.
        findings = random.choices(FINDINGS, k=count)
        parts[agent] = (
            question,
            " ".join(it.format(random.randint(100, 9999), random.randint(2, 60)) for it in findings),
        )
    return Exchange(" ".join(question for question, _ in parts.values()) or SMALL_TALK, parts)

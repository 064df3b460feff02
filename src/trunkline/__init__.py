"""One assistant in front of all your agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trunkline.core.agents import Agent
    from trunkline.core.answers import Answer
    from trunkline.core.askers import Asker
    from trunkline.core.cards import Card, Skill
    from trunkline.core.errors import ConfigError, ToolError, TrunklineError
    from trunkline.core.events import Approval, Failure, File, Progress, Question, Source, Text, Turn
    from trunkline.core.requests import Decision, Request, Said
    from trunkline.core.tools import Confirm, Context, Lookup, Option
    from trunkline.models.scripted import ScriptedModel
    from trunkline.specialist.agent import Specialist
    from trunkline.specialist.functions import tool

# Each name is imported on first use, so that the command line starts quickly.
_HOMES = {
    "core.agents": ["Agent"],
    "core.answers": ["Answer"],
    "core.askers": ["Asker"],
    "core.cards": ["Card", "Skill"],
    "core.errors": ["ConfigError", "ToolError", "TrunklineError"],
    "core.events": ["Approval", "Failure", "File", "Progress", "Question", "Source", "Text", "Turn"],
    "core.requests": ["Decision", "Request", "Said"],
    "core.tools": ["Confirm", "Context", "Lookup", "Option"],
    "models.scripted": ["ScriptedModel"],
    "specialist.agent": ["Specialist"],
    "specialist.functions": ["tool"],
    "specialist.provenance": ["cite"],
    "specialist.prompts": ["Prompts"],
    "semantic.agent": ["semantic_layer"],
    "matching.matcher": ["Matcher"],
    "hub.hub": ["Hub"],
}

__all__ = [
    "Agent", "Answer", "Approval", "Asker", "Card", "ConfigError", "Confirm", "Context", "Decision",
    "Failure", "File", "Lookup", "Option", "Progress", "Question", "Request", "Said", "ScriptedModel", 
    "Skill", "Source", "Specialist", "Text", "ToolError", "TrunklineError", "Turn", "tool",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"trunkline.{module}"), name)
    raise AttributeError(f"module 'trunkline' has no attribute {name!r}")

"""One assistant in front of all your agents."""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trunkline.core.agents import Agent as Agent
    from trunkline.core.answers import Answer as Answer
    from trunkline.core.askers import Asker as Asker
    from trunkline.core.cards import Card as Card
    from trunkline.core.cards import Skill as Skill
    from trunkline.core.errors import ConfigError as ConfigError
    from trunkline.core.errors import Refused as Refused
    from trunkline.core.errors import ToolError as ToolError
    from trunkline.core.errors import TrunklineError as TrunklineError
    from trunkline.core.events import Accepted as Accepted
    from trunkline.core.events import AgentData as AgentData
    from trunkline.core.events import Approval as Approval
    from trunkline.core.events import Data as Data
    from trunkline.core.events import DirectReply as DirectReply
    from trunkline.core.events import Effect as Effect
    from trunkline.core.events import Event as Event
    from trunkline.core.events import Figure as Figure
    from trunkline.core.events import File as File
    from trunkline.core.events import FileLink as FileLink
    from trunkline.core.events import Progress as Progress
    from trunkline.core.events import Question as Question
    from trunkline.core.events import Replace as Replace
    from trunkline.core.events import Source as Source
    from trunkline.core.events import Text as Text
    from trunkline.core.events import Turn as Turn
    from trunkline.core.failures import Failure as Failure
    from trunkline.core.requests import Decision as Decision
    from trunkline.core.requests import HistoryMessage as HistoryMessage
    from trunkline.core.requests import Request as Request
    from trunkline.core.tools import Confirm as Confirm
    from trunkline.core.tools import Context as Context
    from trunkline.core.tools import Lookup as Lookup
    from trunkline.core.tools import Option as Option
    from trunkline.core.tools import Tool as Tool
    from trunkline.core.tools import ToolResult as ToolResult
    from trunkline.doors.app import create_app as create_app
    from trunkline.doors.common.callers import authenticate as authenticate
    from trunkline.hub.hub import Hub as Hub
    from trunkline.hub.turns.live import TurnStream as TurnStream
    from trunkline.loop.run import TurnLimits as TurnLimits
    from trunkline.matching.matcher import Matcher as Matcher
    from trunkline.middleware.base import AgentCall as AgentCall
    from trunkline.middleware.base import CallAgent as CallAgent
    from trunkline.middleware.base import CallModel as CallModel
    from trunkline.middleware.base import IncomingMessage as IncomingMessage
    from trunkline.middleware.base import Middleware as Middleware
    from trunkline.middleware.base import OutgoingAnswer as OutgoingAnswer
    from trunkline.middleware.base import ToolOutput as ToolOutput
    from trunkline.models.base import Message as Message
    from trunkline.models.base import Model as Model
    from trunkline.models.base import ModelReply as ModelReply
    from trunkline.models.base import ModelRequest as ModelRequest
    from trunkline.models.base import ToolCall as ToolCall
    from trunkline.models.scripted import ScriptedModel as ScriptedModel
    from trunkline.semantic.agent import semantic_layer as semantic_layer
    from trunkline.specialist.agent import Specialist as Specialist
    from trunkline.specialist.prompts import Prompts as Prompts
    from trunkline.specialist.provenance import cite as cite
    from trunkline.specialist.standalone import agent_app as agent_app
    from trunkline.tools.functions import tool as tool
    from trunkline.tools.mcp.settings import McpServer as McpServer
else:
    # The imports above are read, not run. Each runs on first use, so that the command line starts quickly.
    _MODULES = {
        alias.name: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("trunkline.")
        for alias in node.names
    }
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'trunkline' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

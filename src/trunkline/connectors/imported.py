"""A specialist, or any other `Agent`, that runs in the hub's process."""

from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from trunkline.config.imports import import_object
from trunkline.connectors.base import Connector
from trunkline.core.agents import Agent
from trunkline.core.errors import ConfigError
from trunkline.specialist.agent import Specialist
from trunkline.specialist.host import Host


class ImportConnector(Connector):
    kind = "import"
    label = "an agent in the hub's process"
    has_card = True
    runs_here = True

    @staticmethod
    def load(reference: str, folder: Path) -> Agent | Specialist:
        agent = import_object(reference, folder)
        if not isinstance(agent, Agent | Specialist):
            raise ConfigError(f"{reference} is a {type(agent).__name__}, and not a Specialist or an Agent.")
        return agent

    @staticmethod
    def running(agent: Agent | Specialist, host: Host) -> AbstractAsyncContextManager[Agent]:
        return agent.running(host) if isinstance(agent, Specialist) else nullcontext(agent)

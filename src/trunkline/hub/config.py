"""trunkline.yaml: its keys, and reading it together with the environment."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
from pydantic import Field, PrivateAttr, field_validator

from trunkline.config.settings import Location, Settings, checked
from trunkline.config.yaml_files import YamlFile, read_yaml
from trunkline.core.errors import BadInput, ConfigError
from trunkline.core.locales import checked_timezone
from trunkline.hub.accounts.settings import AccountSettings, LimitSettings, Prices, Retention
from trunkline.hub.door_settings import DoorSettings
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.extensions import ExtensionEntry
from trunkline.hub.fleet.names import name_for
from trunkline.hub.notifications.settings import NotifySettings
from trunkline.loop.run import TurnLimits
from trunkline.matching.matcher import DEFAULT_EMBEDDINGS
from trunkline.models.settings import ModelSettings
from trunkline.net.policy import AddressPolicy
from trunkline.net.urls import WebUrl
from trunkline.store.engine.urls import escaped
from trunkline.tools.mcp.settings import McpServer

DEFAULT_FILE = Path("trunkline.yaml")
_VARIABLE = re.compile(r"\$?\$\{(\w+)(?::-([^}]*))?\}")


class Network(Settings):
    allow: list[str] = Field(default_factory=list)
    """Private places that added agents, and the URLs in cards, may lead to: ranges, hosts or `HOST:PORT`."""

    @field_validator("allow")
    @classmethod
    def _understood(cls, entries: list[str]) -> list[str]:
        AddressPolicy(entries)
        return entries


class Routing(Settings):
    shortcut: bool = False
    """Skip the model's routing call when local matching is nearly certain."""
    max_agents: int = Field(32, ge=1, le=100)
    """With more agents than this, the model sees each in brief, or a shortlist, and can search."""
    embeddings: str = DEFAULT_EMBEDDINGS
    """The model for local matching: a Hugging Face name, a folder, or `none` to match by words alone."""


class DelegationSettings(Settings):
    timeout: float = Field(900, gt=0)
    """Seconds for one whole task, with its retries."""
    slow_timeout: float = Field(6 * 3600, gt=0)
    """The same, for an agent that is marked `slow`."""
    foreground: float = Field(3, ge=0)
    """Seconds that a turn waits for a slow agent before its task goes on in the background."""
    retries: int = Field(2, ge=0, le=10)
    """How many more times a request that surely did not run is sent."""
    history_messages: int = Field(10, ge=0)
    """How many messages `share: [history]` forwards. If unset, specialists also get the user's last 100."""
    history_characters: int = Field(500, ge=1)
    """How much of each."""


class AssistantSettings(Settings):
    instructions: str = ""
    """What the assistant should know and how it should speak, such as the policies that it answers itself."""
    prompts: Path | None = None
    """In place of `instructions`: a YAML file of instructions, which may differ by role."""
    reword_answers: bool | None = None
    """Whether they bear on agents' answers, which the model must then reword. By default, it is guessed."""
    suggestions: dict[str, list[str]] = Field(default_factory=dict)
    """Questions that an empty thread offers, by role or for `everyone`. By default, the cards' examples."""
    tools: list[str] = Field(default_factory=list)
    """Python functions for the assistant's own use, each as `MODULE:NAME`."""
    facts: list[str] = Field(default_factory=list)
    """Functions that add facts about the user, each as `MODULE:NAME`."""
    mcp: list[McpServer] = Field(default_factory=list)
    """MCP servers whose tools the assistant may use."""
    timezone: str | None = None
    """The time zone of a request that names none, such as `Europe/Berlin`. By default, the machine's."""

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str | None) -> str | None:
        try:
            return None if name is None else checked_timezone(name)
        except BadInput as error:
            raise ValueError(str(error)) from None


class ParentHub(Settings):
    url: WebUrl
    """Its public URL. Its word is taken for who is asking at `/a2a`, and for their role."""
    tenant: str = "default"
    """The tenant of this hub that its users belong to."""
    tenants: tuple[str, ...] = ()
    """If set, only the users of these tenants of the upper hub are let in."""


class Config(Settings):
    model: ModelSettings | None = None
    """The language model. Without one, local matching picks the agents."""
    database: str = Field("sqlite:///trunkline.db", repr=False)
    """`sqlite:///FILE`, relative to the config file, or `postgresql://…`."""
    public_url: str | None = None
    """Where users and agents reach the hub. By default, the address that it listens on."""
    auth: AccountSettings = Field(default_factory=AccountSettings)
    """How people and programs sign in."""
    upper_hub: ParentHub | None = None
    """A hub that may use this one as an agent, on behalf of its own users."""
    doors: DoorSettings = Field(default_factory=DoorSettings)
    """More places where people can reach the assistant."""
    limits: LimitSettings = Field(default_factory=LimitSettings)
    """Rate limits and token budgets, for each tenant."""
    prices: Prices = Field(default_factory=Prices)
    """What models cost, so that usage can be given in money."""
    retention: Retention = Field(default_factory=Retention)
    """How long threads and records are kept."""
    notify: NotifySettings = Field(default_factory=NotifySettings)
    """Where notifications, invitations and password resets are sent."""
    network: Network = Field(default_factory=Network)
    """The address policy."""
    agents: list[AgentEntry] = Field(default_factory=list)
    """The operator's agents."""
    assistant: AssistantSettings = Field(default_factory=AssistantSettings)
    """The assistant's own instructions and tools."""
    routing: Routing = Field(default_factory=Routing)
    """How agents are chosen."""
    delegation: DelegationSettings = Field(default_factory=DelegationSettings)
    """How agents are called."""
    turns: TurnLimits = Field(default_factory=TurnLimits)
    """What one turn may use."""
    middleware: list[str] = Field(default_factory=list)
    """`Middleware` classes or instances, each as `MODULE:NAME`. The first is the outermost."""
    extensions: list[ExtensionEntry] = Field(default_factory=list)
    """A2A extensions to opt in to, besides Trunkline's own."""
    keep_alive_seconds: float = Field(5, gt=0)
    """The longest silence in a stream from the hub, so that no gateway cuts it."""
    drain_seconds: float = Field(20, ge=0)
    """How long running turns get to finish after SIGTERM. The rest are picked up again later."""

    _file: Path | None = PrivateAttr(None)

    @field_validator("database")
    @classmethod
    def _known_database(cls, url: str) -> str:
        if not re.match(r"sqlite://(/|$)|postgres(ql(\+psycopg)?)?://", url):
            raise ValueError("write it as sqlite:///trunkline.db or postgresql://USER@HOST/NAME")
        return url

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self._file.parent if self._file else Path.cwd()

    @property
    def database_url(self) -> str:
        scheme, _, name = self.database.partition(":///")
        if scheme != "sqlite" or name in ("", ":memory:"):
            return self.database
        return f"sqlite:///{escaped(self.folder) / Path(name).expanduser()}"


def load_config(path: Path | str | None = None, only: Sequence[str] = ()) -> Config:
    """Read a config file; by default trunkline.yaml, if there is one. `AGENT_REGISTRY` adds its agents.

    With `only`, the other sections are left out, so their environment variables need not be set.
    """
    if path is None and not DEFAULT_FILE.exists():
        config = Config()
    else:
        file = read_yaml(path or DEFAULT_FILE)
        if only and isinstance(file.data, dict):
            unwanted = Config.model_fields.keys() - only  # a misspelt key stays, and is reported
            file.data = {key: value for key, value in file.data.items() if key not in unwanted}
        file.data = _with_variables(file, file.data, ())
        config = file.parse(Config)
        config._file = file.path.absolute()
    if only and "agents" not in only:
        return config
    return config.model_copy(update={"agents": [*config.agents, *_registry_agents()]})


def _with_variables(file: YamlFile, value: Any, location: Location) -> Any:
    """`${NAME}` and `${NAME:-default}` read the environment, and `$${NAME}` stays as `${NAME}`."""

    def lookup(found: re.Match[str]) -> str:
        if found[0].startswith("$$"):
            return found[0][1:]
        if (text := os.environ.get(found[1]) or found[2]) is None:
            raise file.error(location, f"the environment variable {found[1]} is not set, or is empty.")
        return text

    if isinstance(value, dict):
        return {key: _with_variables(file, item, (*location, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(file, item, (*location, at)) for at, item in enumerate(value)]
    return _VARIABLE.sub(lookup, value) if isinstance(value, str) else value


def _registry_agents() -> Sequence[AgentEntry]:
    try:
        urls = orjson.loads(os.environ.get("AGENT_REGISTRY") or "{}").items()
    except (orjson.JSONDecodeError, AttributeError):
        example = '{"orders": "http://localhost:9001"}'
        raise ConfigError(
            f"AGENT_REGISTRY must be a JSON object of names and URLs, like {example}."
        ) from None
    secret = os.environ.get("AGENT_SHARED_SECRET", "")
    return [
        checked(
            AgentEntry,
            {"name": name_for(name, str(url)), "url": url, "secret": secret},
            f"AGENT_REGISTRY {name!r}",
        )
        for name, url in urls
    ]

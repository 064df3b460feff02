"""Launching the demo: its data, the agents that run as services, and a hub on an ordinary config file."""

import os
import socket
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import typer
import yaml

from trunkline.cli.agent_process import AgentProcess
from trunkline.config.settings import checked
from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError
from trunkline.core.events import Json
from trunkline.demo import agents, services
from trunkline.demo.sample import NOTICE, prepare_data
from trunkline.demo.sample.people import DEFAULT_USER, USERS, SampleUser
from trunkline.demo.sample.questions import QUESTIONS
from trunkline.doors.app import serve_hub
from trunkline.hub.hub import Hub
from trunkline.matching.matcher import Matcher
from trunkline.models.settings import ModelSettings, build_model
from trunkline.net.http import Http
from trunkline.net.listening import url_of

OVER_A2A = ("assortment", "supply-chain", "order-management", "triage")
FOR_STAFF: Json = {"analytics": {"roles": ["staff"]}, "triage": {"roles": ["staff"], "auto_route": False}}
CONFIG = "demo.yaml"
TENANT = "shop"
SAMPLE_USERS = 9


async def run_shop(
    listener: socket.socket, folder: Path, model: str | None, all_services: bool, reset: bool
) -> None:
    if model:
        build_model(checked(ModelSettings, model, "--model"), Http())  # a missing key is said once, at once
    os.environ[services.DATA_VARIABLE] = str(folder)
    try:
        _prepare(folder, reset)
        urls = _addresses(folder, services.NAMES if all_services else OVER_A2A)
        # The services know the hub by its address, which `eval --live` reads from here.
        config = yaml.safe_dump({"public_url": url_of(listener), **_config(urls, model)}, sort_keys=False)
        (folder / CONFIG).write_text(f"# Written anew at each start of the demo.\n{config}", "utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot keep the demo's data in {folder}: {error.strerror}.") from None
    await Matcher().prepare()  # one download, which the services then find in the cache

    typer.echo(f"Starting the agents that run as services: {', '.join(urls)}")
    with ExitStack() as stack:
        processes = [
            stack.enter_context(AgentProcess(name, url, url_of(listener), folder, model))
            for name, url in urls.items()
        ]
        hub = Hub(folder / CONFIG, model=model)
        hub.accounts.allow_guests(
            [(_asker(user), f"{user.name}: {user.about}") for user in USERS[:SAMPLE_USERS]],
            _asker(DEFAULT_USER),
        )
        for process in processes:
            if not await process.becomes_healthy():
                raise ConfigError(f"{process.name} did not start. See {process.log}.")
            typer.echo(f"  {process.name:22}{process.url}  (process {process.pid})")

        async def announce() -> None:
            for process in processes:
                hub.spawn(process.keep_running(until=lambda: hub.is_closing))
            _welcome(hub)

        await serve_hub(hub, listener, announce)


def _prepare(folder: Path, reset: bool) -> None:
    for name in ("hub", *services.NAMES) if reset else ():
        for suffix in ("db", "db-wal", "db-shm", "key"):
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)
    prepare_data(folder, reset=reset)


def _addresses(folder: Path, names: tuple[str, ...]) -> dict[str, str]:
    """Each service keeps its port where it can, since a hub knows an agent, and its approvals, by its URL."""
    before: dict[str, int] = {}
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        entries = yaml.safe_load((folder / CONFIG).read_bytes())["agents"]
        before = {entry["name"]: int(entry["url"].rpartition(":")[2]) for entry in entries if "url" in entry}
    with ExitStack() as stack:

        def reserve(port: int) -> str:
            try:
                return url_of(stack.enter_context(socket.create_server(("127.0.0.1", port))))
            except OSError:
                return reserve(0)

        return {name: reserve(before.get(name, 0)) for name in names}


def _config(urls: Mapping[str, str], model: str | None = None) -> Json:
    def entry(name: str) -> Json:
        place = {"url": urls[name]} if name in urls else {"import": f"{services.__name__}:{name}"}
        return {"name": name, **place, "share": ["identity", "history"], **FOR_STAFF.get(name, {})}

    tools = agents.ASSISTANT_TOOLS if model else agents.KEYLESS_TOOLS
    assistant = {
        "prompts": str(agents.ASSISTANT_PROMPTS),
        "reword_answers": False,  # They are about routing, and the specialists have the same tone.
        "tools": [f"{tool.function.__module__}:{tool.name}" for tool in tools],
        "facts": [f"{agents.__name__}:{agents.about_user.__name__}"],
        "suggestions": {role: list(questions) for role, questions in QUESTIONS.items()},
    }
    return {
        "database": "sqlite:///hub.db",
        "agents": list(map(entry, services.NAMES)),
        "assistant": assistant,
        "delegation": {"history_characters": 2000},  # room for a whole table, for "the second one"
    }


def _asker(user: SampleUser) -> Asker:
    return Asker(user.email, TENANT, user.email, user.role, user.attributes)


def _welcome(hub: Hub) -> None:
    questions = QUESTIONS[DEFAULT_USER.role][:4]
    typer.echo(f"\nTrunkline is at {hub.public_url}\n{hub.mode}\n{NOTICE}\n")
    typer.echo(f"Open that address to chat as {DEFAULT_USER.name}, or as another sample user. Try:")
    typer.echo("".join(f"  {question}\n" for question in questions))
    typer.echo(f'From another terminal: {sys.argv[0]} ask --url {hub.public_url} "{questions[0]}"')
    typer.echo("Ctrl-C stops the demo.")

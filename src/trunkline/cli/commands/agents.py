import asyncio
import json
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import quote

import typer

from trunkline.cli.app import LOCAL_HUB, JsonOption, KeyOption, UrlOption, app
from trunkline.core.errors import BadInput, TrunklineError

agents = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(agents, name="agents", help="Manage your tenant's agents on a running hub.")

SECRET_VARIABLE = "TRUNKLINE_AGENT_SECRET"
_MAIN_SECRET = {"bearer": "token", "api_key": "key", "basic": "password", "oauth2": "client_secret"}
_LISTS = ("share", "roles", "owners", "examples", "tools", "approval")

NameArgument = Annotated[str, typer.Argument(help="The agent's name.")]
AuthOption = Annotated[
    str | None,
    typer.Option(
        "--auth",
        metavar="TYPE",
        help="bearer, api_key, basic, oauth2, headers, authorization_code, mtls or none. "
        f"The secret of the first four is read from {SECRET_VARIABLE}, or asked for.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A key of the entry, such as auto_route=false or auth.client_id=hub. "
        "Repeat it for each item of a list. With no value, the key is reset.",
    ),
]
SecretOption = Annotated[
    list[str] | None,
    typer.Option(
        "--secret",
        metavar="KEY[=VARIABLE]",
        help="A key whose value is read from that environment variable, or else asked for.",
    ),
]


@agents.command("list")
def list_agents(url: UrlOption = None, key: KeyOption = None, as_json: JsonOption = False) -> None:
    """List the agents that you may ask or manage."""
    listed = _call(url, key, "GET")
    width = max((len(agent["name"]) for agent in listed), default=0)
    rows = [
        f"{agent['name']:<{width}}  {agent['status']:<11}  "
        + ("A changed card waits." if agent.get("pending") else agent.get("problem") or agent["title"])
        for agent in listed
    ]
    _print(listed if as_json else "\n".join(rows) or "There are no agents. Add one: trunkline agents add URL")


@agents.command()
def add(
    agent_url: Annotated[str, typer.Argument(help="The agent's URL. The hub finds out what is there.")],
    name: Annotated[str | None, typer.Option(help="What to call it. [default: from its card]")] = None,
    auth: AuthOption = None,
    settings: SetOption = None,
    secrets: SecretOption = None,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add an agent. The next question can use it."""
    entry = {"url": agent_url, "name": name} | _entry(auth, settings or (), secrets or ())
    _show("Added", _call(url, key, "POST", body=entry), as_json)


@agents.command()
def edit(
    name: NameArgument,
    auth: AuthOption = None,
    settings: SetOption = None,
    secrets: SecretOption = None,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change an agent's settings. What you leave out is kept."""
    changes = _entry(auth, settings or (), secrets or ())
    if not changes:
        raise BadInput("Say what to change, as in: --set enabled=false")
    _show("Saved", _call(url, key, "PATCH", name, body=changes), as_json)


@agents.command()
def refresh(
    name: NameArgument, url: UrlOption = None, key: KeyOption = None, as_json: JsonOption = False
) -> None:
    """Read an agent's card again. Exits with 1 if that fails."""
    agent = _call(url, key, "POST", name, "refresh")
    _show("Could not refresh" if agent["problem"] else "Refreshed", agent, as_json)
    raise typer.Exit(1 if agent["problem"] else 0)


@agents.command()
def approve(
    name: NameArgument,
    digest: Annotated[
        str | None, typer.Option(help="Approve the change that has this digest, without being asked.")
    ] = None,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Accept a card that changed the agent's endpoint or authentication."""
    if digest is None:
        agent = _call(url, key, "POST", name, "refresh")
        if not agent["pending"]:
            raise TrunklineError(f"No change to the card of {agent['name']} is waiting.")
        _show("A change waits for", agent, False)
        typer.confirm("Approve it?", abort=True)
        digest = agent["pending"]["digest"]
    _show("Approved", _call(url, key, "POST", name, "approve", body={"digest": digest}), False)


@agents.command()
def remove(name: NameArgument, url: UrlOption = None, key: KeyOption = None) -> None:
    """Remove an agent, with its credentials and the accounts that users linked to it."""
    _call(url, key, "DELETE", name)
    _print(f"Removed {name}.")


def _entry(auth: str | None, settings: Sequence[str], secrets: Sequence[str]) -> dict[str, Any]:
    entry: dict[str, Any] = {"auth": None if auth == "none" else {"type": auth}} if auth else {}
    for setting in settings:
        path, equals, value = setting.partition("=")
        if not equals:
            raise BadInput("Write --set as KEY=VALUE, such as: --set auto_route=false")
        if path in _LISTS and value:
            items = [value] if path == "examples" else [item.strip() for item in value.split(",")]
            entry[path] = [*(entry.get(path) or ()), *items]
        else:
            _put(entry, path, value or None)
    for path, _, variable in (secret.partition("=") for secret in secrets):
        if variable and not os.environ.get(variable):
            # It is not repeated, in case the secret itself was typed there.
            raise BadInput(f"--secret {path}= takes the name of an environment variable that is set.")
        _put(entry, path, os.environ[variable] if variable else _prompt_for(path))
    if (main := _MAIN_SECRET.get(auth or "")) and main not in (entry["auth"] or ()):
        _put(entry, f"auth.{main}", os.environ.get(SECRET_VARIABLE) or _prompt_for(f"auth.{main}"))
    return entry


def _put(entry: dict[str, Any], path: str, value: str | None) -> None:
    *sections, last = path.split(".", 2)
    for section in sections:
        entry = entry.setdefault(section, {})
        if not isinstance(entry, dict):
            raise BadInput(f"{path} does not go with the value given for {section}.")
    entry[last] = value


def _prompt_for(path: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(path, hide_input=True, err=True))
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise BadInput(f"No value came for {path}. Pipe it in, or use: --secret {path}=VARIABLE")
    return line


def _call(url: str | None, key: str | None, method: str, *path: str, body: Any = None) -> Any:
    from trunkline.cli.clients import RemoteClient
    from trunkline.net.http import Http

    async def call() -> Any:
        async with Http() as http:
            place = "/".join(["/api/agents", *(quote(step, safe="") for step in path)])
            return await RemoteClient(http, url or LOCAL_HUB, key).call(method, place, body)

    return asyncio.run(call())


def _show(done: str, agent: dict[str, Any], as_json: bool) -> None:
    rows = [
        ("status", "failing" if agent.get("failing") and agent["status"] == "ready" else agent["status"]),
        ("found", agent["found"]),
        ("model", agent["model"]),
        ("endpoint", f"{agent['endpoint']} ({agent['dialect']})"),
        ("asks for", _asks_for(agent)),
        ("skills", ", ".join(skill["name"] for skill in agent["skills"]) or "none"),
        ("tools", ", ".join(agent["settings"].get("tools") or ())),
        ("approval", ", ".join(agent["settings"].get("approval") or ())),
        *(("warning", text) for text in agent["warnings"]),
        ("problem", agent["problem"]),
    ]
    if pending := agent["pending"]:
        rows += [
            ("new tools", ", ".join(tool["name"] for tool in pending["tools"])),
            ("pending", f"the endpoint {pending['endpoint']}, asking for {_asks_for(pending)}"),
            ("approve", f"trunkline agents approve {agent['name']} --digest {pending['digest']}"),
        ]
    lines = [f"{done} {agent['name']}.", *(f"  {label:<9} {text}" for label, text in rows if text)]
    _print(agent if as_json else "\n".join(lines))


def _asks_for(card: dict[str, Any]) -> str:
    def worded(scheme: dict[str, Any]) -> str:
        place = f"in the {scheme['location']} {scheme['name']}" if scheme["name"] else ""
        urls = (scheme[kind] for kind in ("token_url", "authorization_url", "discovery_url"))
        return " ".join(filter(None, [scheme["type"], place, *urls, *scheme["scopes"]]))

    return " or ".join(map(worded, card["credentials"])) or "no credentials"


def _print(output: Any) -> None:
    from trunkline.cli.terminal import sanitize

    typer.echo(sanitize(output) if isinstance(output, str) else json.dumps(output, indent=2))

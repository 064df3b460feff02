"""Running every check, so that one fault hides no other."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from trunkline.cli.doctor.agents import check_agent
from trunkline.cli.doctor.database import check_database
from trunkline.cli.doctor.findings import Finding
from trunkline.cli.doctor.mail import check_mail
from trunkline.cli.doctor.model import check_model
from trunkline.cli.doctor.providers import check_provider
from trunkline.cli.doctor.slack import check_slack
from trunkline.cli.doctor.teams import check_teams
from trunkline.config.imports import import_object
from trunkline.core.errors import ConfigError
from trunkline.hub.config import Config, load_config
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.services import Services, open_services
from trunkline.hub.turns.assistant import open_assistant
from trunkline.middleware.chain import Chain
from trunkline.models.scripted import ScriptedModel
from trunkline.models.settings import with_fallbacks
from trunkline.store.database import IN_MEMORY

AGENTS_AT_ONCE = 32


async def run_checks(path: Path | None) -> list[Finding]:
    try:
        config = load_config(path)
    except ConfigError as error:
        fix = "Correct that, and run this again: nothing else could be checked."
        return [Finding("config", str(path or ""), "problem", str(error), fix)]
    database, tenant_agents = await check_database(config)
    async with AsyncExitStack() as stack:
        try:
            services = await _scratch_services(stack, config)
        except ConfigError as error:
            fix = "Correct that, and run this again: the model and the agents could not be checked."
            return [Finding("config", str(config.file or ""), "problem", str(error), fix), database]
        slots = asyncio.Semaphore(AGENTS_AT_ONCE)

        async def check_in_turn(tenant: str | None, entry: AgentEntry) -> Finding:
            async with slots:
                return await check_agent(services, entry, tenant)

        findings = [await _check_config(stack, services, config), database]
        if config.model is None:
            findings.append(Finding("model", "", "ok", "None is set, so local matching picks the agents."))
        models = with_fallbacks(config.model) if config.model else []
        mail = [check_mail(config.notify.email, config.public_url)] if config.notify.email else []
        doors = [check_slack(config.doors.slack)] if config.doors.slack else []
        if config.doors.teams:
            doors.append(check_teams(config.doors.teams, config.public_url, services.http))
        return findings + await asyncio.gather(
            *(check_provider(each, services.http) for each in (*config.auth.oidc, *config.auth.issuers)),
            *mail,
            *doors,
            *(check_model(model, services.http) for model in models),
            *(check_in_turn(None, entry) for entry in config.agents),
            *(check_in_turn(tenant, entry) for tenant, entry in tenant_agents),
        )


async def _scratch_services(stack: AsyncExitStack, config: Config) -> Services:
    """Open a hub's services on a database in memory, so that what the checks store is thrown away."""
    # A second copy of an MCP program could take the files or the port of the running hub's.
    assistant = config.assistant.model_copy(update={"mcp": []})
    scratch = config.model_copy(update={"database": IN_MEMORY, "middleware": [], "assistant": assistant})
    services = await open_services(stack, scratch, config.public_url or "", ScriptedModel([]), [])
    stack.push_async_callback(services.end_tasks)
    return services


async def _check_config(stack: AsyncExitStack, services: Services, config: Config) -> Finding:
    """Load the code and the prompts that the config names."""
    name = str(config.file or "")
    try:
        Chain([import_object(reference, config.folder) for reference in config.middleware])
        await open_assistant(None, [], [], stack, services)
    except ConfigError as error:
        return Finding("config", name, "problem", str(error))
    if config.file is None:
        text = "There is no trunkline.yaml here, so the defaults were checked."
        return Finding("config", name, "warning", text, "Name a file with --config, or run `trunkline init`.")
    return Finding("config", name, "ok", "It is valid.")

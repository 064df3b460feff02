"""Checking the database, and the key that its secrets are sealed with."""

import asyncio
import os
from pathlib import Path

from trunkline.cli.doctor.findings import Finding
from trunkline.core.errors import ConfigError
from trunkline.hub.config import Config
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.services import key_file_of
from trunkline.identity.vault import KEY_VARIABLE, CannotUnseal, Vault, given_key
from trunkline.store.database import Database
from trunkline.store.engine.urls import shown_url
from trunkline.store.examination import examine
from trunkline.store.upgrade import revisions

TenantAgents = list[tuple[str, AgentEntry]]


async def check_database(config: Config) -> tuple[Finding, TenantAgents]:
    """Also return the agents that tenants have added, if they can be read."""
    name = ""
    try:
        database = Database(config.database_url)
        name = str(database.path or shown_url(database.engine.url))
        contents = await asyncio.to_thread(examine, database)
    except ConfigError as error:
        fix = "Check `database` in the config, and that this user can reach and write it."
        return Finding("database", name, "problem", str(error), fix), []
    try:
        vault = _open_vault(key_file_of(config, database), contents.sealed_data_key)
        added = [
            (tenant, AgentEntry.model_validate_json(vault.unseal(entry), extra="ignore"))
            for tenant, entry in contents.sealed_agents
        ]
    except ConfigError as error:
        return Finding("database", name, "problem", str(error)), []
    if database.is_sqlite and not database.path:
        text = "It is in memory, so everything is lost when the hub stops."
        return Finding("database", name, "warning", text, "Set `database` to a file or to PostgreSQL."), []
    if contents.revision is None:
        return Finding(
            "database", name, "ok", "It is new, and the hub will set it up at its first start."
        ), []
    if contents.revision not in revisions():
        text = f"A later release has upgraded it to schema {contents.revision}. This one can still use it."
        return Finding("database", name, "warning", text, "Upgrade Trunkline here too."), added
    if contents.revision != revisions()[-1]:
        text = f"It has schema {contents.revision}, and the next start upgrades it to {revisions()[-1]}."
        return Finding("database", name, "warning", text, "First run `trunkline db backup FILE`."), added
    return Finding("database", name, "ok", "Its schema is up to date, and the key fits."), added


def _open_vault(key_file: Path | None, sealed_data_key: str | None) -> Vault:
    """Find the key as a starting hub does, but make no key file and seal nothing anew."""
    is_there = key_file is not None and os.access(key_file, os.F_OK)
    outside = Vault.load(key_file if is_there else None)
    if sealed_data_key is None:
        if key_file and not (is_there or given_key() or os.access(key_file.parent, os.W_OK)):
            raise ConfigError(f"The hub could not create its key file {key_file}. Set {KEY_VARIABLE}.")
        return outside
    # A hub whose key file is missing tries those beside it, as after a restore under another name.
    others = sorted(key_file.parent.glob("*.key")) if key_file and not (is_there or given_key()) else []
    for file in (None, *others):
        try:
            return Vault((Vault.load(file) if file else outside).unseal(sealed_data_key))
        except ConfigError:
            continue
    if given_key():
        raise CannotUnseal(
            f"It was encrypted with another key than {KEY_VARIABLE}. Set that to the hub's key."
        )
    cause = "holds another key" if is_there else "is missing"
    raise CannotUnseal(
        f"It is encrypted, and {key_file} {cause}. Copy the hub's .key file there, or set {KEY_VARIABLE}."
    )

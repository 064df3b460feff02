"""What a specialist needs of the process that it runs in."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from trunkline.config.settings import checked
from trunkline.identity.vault import Vault
from trunkline.middleware.chain import Chain
from trunkline.models.base import Model
from trunkline.models.settings import ModelSettings, build_model
from trunkline.net.http import Http
from trunkline.store.database import IN_MEMORY, Database

log = logging.getLogger(__name__)

ModelChoice = Model | ModelSettings | Mapping[str, Any] | str
"""A model, its settings, or a short name such as `ollama:llama3.2`."""


@dataclass(frozen=True, slots=True)
class Host:
    """What the process that runs a specialist lends it."""

    database: Database
    http: Http
    model: Model
    vault: Vault | None = None
    """It seals the secrets of actions that wait for approval. By default, a key is loaded when needed."""
    middleware: Chain = field(default_factory=Chain)
    """A hub's middleware, which sees the calls that the specialist makes to its model."""
    reads_files: bool = True
    """False if the hub's operator lets no file reach a model."""


def checked_model(choice: ModelChoice | None) -> Model | ModelSettings | None:
    if choice is None or isinstance(choice, Model):
        return choice
    return checked(ModelSettings, choice, "model")


def built_model(choice: Model | ModelSettings, http: Http) -> Model:
    return choice if isinstance(choice, Model) else build_model(choice, http)


@asynccontextmanager
async def own_host(choice: Model | ModelSettings | None, database: str = IN_MEMORY) -> AsyncIterator[Host]:
    """Open a host for a specialist that runs outside a hub."""
    async with Database(database) as opened, Http() as http:
        if choice:
            model = built_model(choice, http)
            log.info("Using the model %s.", model.name)
        else:
            model = await _local_model()
        yield Host(opened, http, model)


async def _local_model() -> Model:
    from trunkline.matching.matcher import Matcher
    from trunkline.models.local import LocalModel

    matcher = Matcher()
    await matcher.prepare()
    log.warning(
        "No language model is set, so tools are picked by their examples (%s matching).", matcher.mode
    )
    return LocalModel(matcher)

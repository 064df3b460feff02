"""A hub from the options that several commands share."""

from collections.abc import Sequence
from pathlib import Path

from trunkline.hub.config import load_config
from trunkline.hub.hub import Hub
from trunkline.store.database import IN_MEMORY


def hub_for_terminal(path: Path | None, agents: Sequence[str] | None, model: str | None) -> Hub:
    """Build a hub that leaves a server's turns alone. With no config file, it leaves no file behind."""
    config = load_config(path)
    if config.file is None:
        config = config.model_copy(update={"database": IN_MEMORY})
    return Hub(config, agents=agents or (), model=model, takes_over=False)

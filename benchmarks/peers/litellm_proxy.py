# /// script
# requires-python = ">=3.11"
# dependencies = ["litellm[proxy]==1.108.22"]
# ///
"""LiteLLM's proxy in front of one bot, with no database, keys or callbacks. It takes a hub's command line."""

import sys
from pathlib import Path

import yaml
from litellm import run_server

_, _, _, config, _, port = sys.argv
(bot,) = yaml.safe_load(Path(config).read_text())["agents"]
route = {"model": "openai/inventory", "api_base": bot["url"], "api_key": "none"}
settings = {
    "model_list": [{"model_name": "inventory", "litellm_params": route}],
    "general_settings": {"background_health_checks": True, "health_check_interval": 86_400},
}
Path("litellm.yaml").write_text(yaml.safe_dump(settings))
run_server(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port, "--telemetry", "False"])

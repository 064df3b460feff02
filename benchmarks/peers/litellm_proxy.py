# /// script
# requires-python = ">=3.11"
# dependencies = ["litellm[proxy]==1.108.22"]
# ///
"""LiteLLM's proxy in front of one bot, with one key and no database. It takes a hub's command line."""

import secrets
import sys
from pathlib import Path

import yaml
from litellm import run_server

_, command, *options = sys.argv
config = Path(options[options.index("--config") + 1])
key_file = config.with_name("litellm.key")
if command == "keys":
    key_file.write_text(f"sk-{secrets.token_hex(32)}")
    print(key_file.read_text())
    sys.exit()
port = options[options.index("--port") + 1]
(bot,) = yaml.safe_load(config.read_text())["agents"]
route = {"model": "openai/inventory", "api_base": bot["url"], "api_key": "none"}
settings = {
    "model_list": [{"model_name": "inventory", "litellm_params": route}],
    "general_settings": {
        "master_key": key_file.read_text(),
        "background_health_checks": True,
        "health_check_interval": 86_400,
    },
}
Path("litellm.yaml").write_text(yaml.safe_dump(settings))
run_server(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port, "--telemetry", "False"])

import asyncio
import os
import sys
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from tests.accounts.victim import victims_hub

EXAMPLES = os.environ.get("TRUNKLINE_FUZZ_EXAMPLES")
"""Set it, to 100 say, for a longer run that also covers boundary values and chains of requests."""


@pytest.mark.timeout(3600)
async def test_no_generated_request_gets_a_server_error(database_url, tmp_path):
    async with victims_hub(database=database_url) as scene:
        site, real = scene.site, "\n".join(f'"path.{name}" = "{value}"' for name, value in scene.ids.items())
        settings = f'[[operations]]\nexclude-method = "DELETE"\n[operations.parameters]\n{real}'
        (tmp_path / "schemathesis.toml").write_text(settings)
        # Requests act as a real admin, with no key that they could revoke or budget that they could spend.
        admin = replace(scene.victim.asker, key_id=None)
        site.hub.accounts.allow_guests([(admin, "Admin")], admin)
        site.hub.services.rates.check = AsyncMock()
        phases = "coverage,fuzzing,stateful" if EXAMPLES else "fuzzing"
        fuzzer = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/openapi.json"),
            *("--checks=not_a_server_error", f"--phases={phases}", f"--max-examples={EXAMPLES or 5}"),
            *("--seed=1", "--generation-database=none", "--suppress-health-check=all", "--no-color"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await fuzzer.communicate())[0].decode()
        assert fuzzer.returncode == 0, output
        print(output)

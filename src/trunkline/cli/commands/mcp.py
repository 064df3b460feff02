import asyncio

from trunkline.cli.app import (
    LOCAL_HUB,
    AgentsOption,
    ConfigOption,
    ModelOption,
    TargetKeyOption,
    UrlOption,
    app,
)


@app.command()
def mcp(
    config: ConfigOption = None,
    agent: AgentsOption = None,
    model: ModelOption = None,
    url: UrlOption = None,
    key: TargetKeyOption = None,
) -> None:
    """Be an MCP server on standard input and output. The hub is found as for `ask`."""
    from trunkline.cli.conversation import Target

    target = Target(url, key, config, agent, model)
    if target.runs_own_hub:
        from trunkline.doors.mcp.server import serve_stdio

        asyncio.run(serve_stdio(target.own_hub()))
    else:
        from trunkline.doors.mcp.relay import relay_stdio

        asyncio.run(relay_stdio(url or LOCAL_HUB, target.api_key))

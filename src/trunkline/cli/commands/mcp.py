from trunkline.cli.app import LOCAL_HUB, AgentsOption, ConfigOption, KeyOption, ModelOption, UrlOption, app


@app.command()
def mcp(
    config: ConfigOption = None,
    agent: AgentsOption = None,
    model: ModelOption = None,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Be an MCP server on standard input and output. The hub is found as for `ask`."""
    import asyncio

    from trunkline.cli.conversation import Target

    if Target(url, key, config, agent, model).runs_own_hub:
        from trunkline.cli.hubs import hub_for_terminal
        from trunkline.doors.mcp.server import serve_stdio

        asyncio.run(serve_stdio(hub_for_terminal(config, agent, model)))
    else:
        from trunkline.doors.mcp.relay import relay_stdio

        asyncio.run(relay_stdio(url or LOCAL_HUB, key))

"""The `mcp` command."""

import typer

from memory_service.cli.connection import SpaceOption, connect


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(space: SpaceOption) -> None:
    """Offer a space's memory tools to an MCP host, over standard input and output."""
    with connect(space) as client:
        client.status()  # a stopped service or a refused key is reported now, in one line

        import asyncio

        from memory_service.mcp.server import Toolbox
        from memory_service.server.logs import configure_logs

        configure_logs("text")  # onto standard error: standard output carries the protocol
        toolbox = Toolbox(
            lambda: [tool["function"] for tool in client.tools()],
            lambda name, arguments: asyncio.to_thread(client.call_tool, name, arguments),
        )
        asyncio.run(toolbox.serve_stdio())

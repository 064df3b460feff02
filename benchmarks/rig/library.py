"""A program that embeds the hub: it answers each line of its input in a new thread."""

import asyncio
import sys

import uvloop

from trunkline import Hub


async def main() -> None:
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async with Hub(sys.argv[1]) as hub:
        async for line in lines:
            print((await hub.ask(line.decode().strip())).reply, flush=True)


if __name__ == "__main__":
    uvloop.run(main())

import asyncio
import tracemalloc
import zlib

import pytest
from aiohttp import web

from tests.remote.wire import chunk, frames, scripted, status

MB = 2**20
SSE = "text/event-stream"
FLOODS = {
    "one JSON body": ("application/json", b'{"a":"', b"x" * MB),
    "one event": (SSE, b"data: ", b"x" * MB),
    "many data lines": (SSE, b"", (b"data: " + b"x" * 250 + b"\n") * 4096),
    "comments": (SSE, b"", b":" + b"x" * MB + b"\n"),
    "text": (SSE, b"", frames(chunk("😀" + "x" * MB))),
    "progress": (SSE, b"", frames(status("WORKING", "x" * MB))),
    "wide text": (SSE, b"", frames(status("WORKING", "😀\0" + "x" * 7 * MB))),
    "tiny values": (SSE, b"", b"data: [" + b"{}," * 2 * MB + b"{}]\n\n"),
    "nesting": (SSE, b"", b"data: " + b"[" * 100_000 + b"\n\n"),
    "artifacts": (SSE, b"", frames(*(chunk("x", id=str(n), append=False) for n in range(10_001)))),
    "files": (SSE, b"", frames(*(chunk({"raw": "AAAA", "filename": str(n)}) for n in range(51)))),
}


@pytest.mark.parametrize("gzip", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize(("content_type", "head", "unit"), FLOODS.values(), ids=FLOODS)
async def test_a_flood_fails_without_filling_memory(content_type, head, unit, gzip):
    async def flood(request):
        headers = {"Content-Type": content_type} | ({"Content-Encoding": "gzip"} if gzip else {})
        response, packer = web.StreamResponse(headers=headers), zlib.compressobj(1, wbits=31)
        await response.prepare(request)
        for data in [head, *[unit] * (200 * MB // len(unit))]:
            await response.write(packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) if gzip else data)
            await asyncio.sleep(0)
        return response

    async with scripted(flood) as agent:
        tracemalloc.start()
        try:
            failure = (await agent.answer("?")).failure
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert failure.kind == "too_large"
    assert peak < 60 * MB

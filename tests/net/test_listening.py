import asyncio
import signal
import socket
from contextlib import ExitStack

import uvloop
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.support.servers import until
from trunkline.net.listening import listen, serve_app


async def rounds_to_answer(clients):
    """Count the event loop's rounds until that many new connections have been heard."""
    heard = []

    async def hear(request):
        heard.append(request)
        return Response()

    listener = listen("127.0.0.1", 0)
    serving = asyncio.create_task(serve_app(Starlette(routes=[Route("/", hear)]), listener))
    with ExitStack() as stack:

        def ask():
            client = stack.enter_context(socket.create_connection(listener.getsockname()))
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")

        ask()
        await until(lambda: heard.pop() if heard else None)
        for _ in range(clients):
            ask()
        rounds = 0
        while len(heard) < clients:
            await asyncio.sleep(0)
            rounds += 1
    signal.raise_signal(signal.SIGTERM)
    await serving
    return rounds


def test_new_connections_do_not_wait_a_round_each():
    assert uvloop.run(rounds_to_answer(96)) < 24

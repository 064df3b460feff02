"""`--workers`: several replicas on one port. This process only starts, replaces and stops them."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from trunkline.core.errors import ConfigError, TrunklineError
from trunkline.doors.app import serve_hub
from trunkline.hub.hub import Hub
from trunkline.net.listening import run
from trunkline.net.telemetry import flush_traces
from trunkline.store.database import Database

log = logging.getLogger(__name__)

RESTART_SECONDS = 1.0


def serve_with_workers(
    hub: Hub, listener: socket.socket, announce: Callable[[], Awaitable[None]], count: int
) -> None:
    """The hub has not started yet, so each worker starts a copy of its own."""
    if "fork" not in multiprocessing.get_all_start_methods():
        raise ConfigError("--workers does not work on this system. Run several hubs behind a load balancer.")
    if (database := Database(hub.config.database_url)).is_sqlite and not database.path:
        raise ConfigError("--workers needs a database that they can share: PostgreSQL, or a SQLite file.")
    workers: dict[int, BaseProcess] = {}
    stopping = Event()

    def start(number: int, started: Connection | None = None) -> None:
        arguments = (hub, listener, Path(folder, f"{number}.prom"), announce, started, os.getpid())
        workers[number] = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
        workers[number].start()

    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, lambda *_: stopping.set())
    with TemporaryDirectory(prefix="trunkline-") as folder:
        try:
            # The first goes alone, so that a mistake or a one-time link is shown once.
            heard, tell = multiprocessing.Pipe(duplex=False)
            start(1, tell)
            while not (stopping.is_set() or wait([heard, workers[1].sentinel], timeout=0.2)):
                pass
            if not (stopping.is_set() or heard.poll()):
                raise ConfigError("The hub did not start.")
            if not stopping.is_set() and (mistake := heard.recv()):
                raise ConfigError(mistake)
            while not stopping.is_set():
                for number in range(1, count + 1):
                    if number not in workers:
                        start(number)
                    elif (code := workers[number].exitcode) is not None:
                        log.error("Worker %d ended with status %d. Starting another", number, code)
                        start(number)
                time.sleep(RESTART_SECONDS)
        finally:
            for worker in workers.values():
                worker.terminate()
            for worker in workers.values():
                worker.join()


def _work(
    hub: Hub,
    listener: socket.socket,
    figures: Path,
    announce: Callable[[], Awaitable[None]],
    started: Connection | None,
    parent: int,
) -> None:
    # Ctrl-C reaches the parent too, which passes it on as SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    async def share_figures() -> None:
        while os.getppid() == parent:
            with suppress(OSError):  # a full disk must not end this watch on the parent
                hub.services.metrics.share()
            await asyncio.sleep(1)
        signal.raise_signal(signal.SIGTERM)

    async def ready() -> None:
        hub.services.metrics.worker_file = figures
        hub.spawn(share_figures())
        if started:
            await announce()
            started.send("")

    try:
        run(serve_hub(hub, listener, ready))
    except TrunklineError as error:
        if started:
            started.send(str(error))
        else:
            log.error("A worker could not start: %s", error)
        sys.exit(1)
    finally:
        flush_traces()

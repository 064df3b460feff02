"""Hashing passwords, and rationing guesses at them."""

import asyncio
import math
import unicodedata
from collections.abc import Mapping
from ipaddress import ip_network

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.blocking import compute
from trunkline.core.errors import BadInput, RateLimited
from trunkline.core.translation import _
from trunkline.identity.keyring import Keyring
from trunkline.store import limits
from trunkline.store.database import Database

MIN_LENGTH = 12
MAX_LENGTH = 1024
MAX_CONCURRENT_HASHES = 2
MAX_WAITING = 64

GUESS_SECONDS = 600
GUESSES_FROM_ONE_NETWORK = 10
GUESSES_AT_ONE_USER = 40
GUESSES_AT_ANYONE = 200

RESET_SECONDS = 3600
RESETS_FOR_ONE_USER = 3
RESETS_FROM_ONE_NETWORK = 30


def check_new(password: str) -> None:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise BadInput(_("A password has {least} to {most} characters.", least=MIN_LENGTH, most=MAX_LENGTH))


class Passwords:
    """One address cannot use up a user's guesses, and a browser that has signed in before has its own."""

    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_HASHES)
        self._waiting = 0

    async def hash(self, login: str, password: str) -> str:
        """The salt follows from the e-mail, so a sign-in is one hash whether it has no account or ten."""
        if self._waiting >= MAX_WAITING:
            raise RateLimited(_("Too many people are signing in. Try again in a few seconds."), retry_after=3)
        self._waiting += 1
        try:
            async with self._slots:
                return await compute(_argon2, password, self._digest("salt", login))
        finally:
            self._waiting -= 1

    async def take_guess(self, login: str, address: str, known_in: str | None) -> dict[str, float]:
        """Count a guess before it is checked, so that parallel ones count too. Returns what to give back."""
        network = _network(address)
        allowances = {
            f"both {network} {login}": GUESSES_FROM_ONE_NETWORK,
            f"user {login}": GUESSES_AT_ONE_USER,
            f"place {network}": GUESSES_AT_ANYONE,
        }
        if known_in:
            allowances = {f"known {known_in} {login}": GUESSES_FROM_ONE_NETWORK}
        cost = {self._digest("guess", key): GUESS_SECONDS / n for key, n in allowances.items()}
        wait = await self._draw(cost, GUESS_SECONDS)
        if wait > 0:
            text = _("Too many failed sign-ins. Try again in {seconds} s.", seconds=math.ceil(wait))
            raise RateLimited(text, retry_after=wait)
        return cost

    async def take_reset(self, login: str, address: str) -> None:
        """Count a request for a reset link, alike whether or not the e-mail has an account."""
        allowances = {
            f"user {login}": RESETS_FOR_ONE_USER,
            f"place {_network(address)}": RESETS_FROM_ONE_NETWORK,
        }
        cost = {self._digest("reset", key): RESET_SECONDS / n for key, n in allowances.items()}
        wait = await self._draw(cost, RESET_SECONDS)
        if wait > 0:
            text = _(
                "Too many links were asked for. Try again in {minutes} min.", minutes=math.ceil(wait / 60)
            )
            raise RateLimited(text, retry_after=wait)

    async def _draw(self, cost: Mapping[str, float], period: float) -> float:
        """Return how long to wait, if any of the allowances is used up."""

        def write(connection: Connection) -> float:
            wait = max(limits.draw(connection, cost).values()) - period
            if wait > 0:  # a refused try is free, so that hammering does not lengthen the wait
                _give_back(connection, cost)
            return wait

        return await self._database.write(write)

    async def give_back(self, cost: Mapping[str, float]) -> None:
        await self._database.write(lambda db: _give_back(db, cost))

    def _digest(self, purpose: str, text: str) -> str:
        """Return a digest that cannot be worked out from the database alone."""
        return self._keyring.shown_to(Asker(text), f"\0{purpose}", share_identity=False).id


def _argon2(password: str, salt: str) -> str:
    from argon2 import PasswordHasher

    # Stored hashes are compared whole, so other parameters would need a migration.
    hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1, hash_len=32)
    return hasher.hash(unicodedata.normalize("NFKC", password), salt=bytes.fromhex(salt))


def _give_back(connection: Connection, cost: Mapping[str, float]) -> None:
    limits.draw(connection, {name: -seconds for name, seconds in cost.items()})


def _network(address: str) -> str:
    """One IPv6 customer has a whole /64."""
    try:
        return address if "." in address else str(ip_network((address, 64), strict=False))
    except ValueError:
        return address

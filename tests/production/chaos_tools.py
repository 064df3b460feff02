"""Sample tools for the chaos run. Each adds a line to a ledger, and then lingers, to be interrupted."""

import asyncio
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from trunkline import Specialist, tool

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
LEDGER = "ledger.txt"


async def _enter(reference, amount):
    with Path(LEDGER).open("a") as ledger:
        ledger.write(f"{reference}={amount}\n")
    await asyncio.sleep(1)
    return f"Entered {reference}."


@tool(writes=True)
async def book(reference: str, amount: Cents) -> str:
    """Book an amount."""
    return await _enter(reference, amount)


@tool(approval=True)
async def pay(reference: str, amount: Cents) -> str:
    """Pay an amount."""
    return await _enter(reference, amount)


till = Specialist("till", "Pays amounts.", tools=[pay])

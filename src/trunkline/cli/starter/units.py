"""A first specialist. The hub runs it in its own process; `trunkline host units:agent` serves it over A2A."""

from trunkline import Specialist, tool


@tool(examples=["What is 26 miles in kilometres?", "Convert 3 miles to km"])
def miles_to_kilometres(miles: float) -> str:
    """Convert a distance from miles to kilometres."""
    return f"{miles:g} miles is {miles * 1.609344:.1f} km."


agent = Specialist("units", "Converts between units of measure.", tools=[miles_to_kilometres])

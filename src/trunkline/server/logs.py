"""The hub's log."""

import logging


def start_logging(quiet: bool = False) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("trunkline").setLevel(logging.WARNING if quiet else logging.INFO)

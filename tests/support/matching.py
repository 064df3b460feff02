"""Matchers for tests. The real embedding model is downloaded once and then read from its cache."""

import asyncio

import pytest

from trunkline.matching.matcher import Matcher


@pytest.fixture(scope="session")
def matcher():
    matcher = Matcher()
    # A loop of its own, since asyncio.run would unset the one that a running test uses.
    loop = asyncio.new_event_loop()
    loop.run_until_complete(matcher.prepare())
    loop.close()
    if matcher.notice:
        pytest.skip(matcher.notice)
    return matcher

"""A cache that keeps nothing alive."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

S = TypeVar("S")
P = ParamSpec("P")
R = TypeVar("R")

_RESULTS = "_cached_results"


def cached_on_subject(function: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Keep each result on the function's first argument.

    Use it for agents and tools. An `lru_cache` would keep a removed one, and so its credentials.
    """

    @wraps(function)
    def cached(subject: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        results: dict[object, R] = vars(subject).setdefault(_RESULTS, {})
        key = (function, *args, *kwargs.items())
        if key not in results:
            results[key] = function(subject, *args, **kwargs)
        return results[key]

    return cached


def share_results(subject: object, results: dict[object, object]) -> None:
    """Keep the subject's results in a cache that others use too. They must be alike in all that is cached."""
    vars(subject)[_RESULTS] = results

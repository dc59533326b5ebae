"""A measure stays a fraction until it is final, so that one that lies on its limit is equal to it.

Release 0.2.0 rounded at each step, which could fail a gate. Its records are verified by doing so again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import TypeAlias

Exact: TypeAlias = Fraction | float  # a float only within `rounding_early`

_ROUNDS_EARLY = ContextVar("rounds_early", default=False)


def rounded(value: Exact | None) -> float | None:
    return None if value is None else float(value)


def rounds_early() -> bool:
    return _ROUNDS_EARLY.get()


@contextmanager
def rounding_early() -> Iterator[None]:
    """Work out measures as 0.2.0 did."""
    token = _ROUNDS_EARLY.set(True)
    try:
        yield
    finally:
        _ROUNDS_EARLY.reset(token)

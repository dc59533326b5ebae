"""Says where charts are drawn and the PDF is typeset. By default that is this process."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")


class Runner(Protocol):
    def __call__(self, job: Callable[[], T]) -> T:
        """Run a job that can be pickled, and return its result."""


class Press(NamedTuple):
    """Where the charts are drawn, and where the PDF is typeset."""

    draw: Runner
    typeset: Runner


def _run_here(job: Callable[[], T]) -> T:
    return job()


press_here = Press(_run_here, _run_here)

"""Runs WeasyPrint, in this process or in a second one.

Importing it takes about as long as all that comes before the PDF, so the command does both at once.
"""

import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")


class Press(Protocol):
    def __call__(self, job: Callable[[], T]) -> T:
        """Runs a job that can be pickled."""


def press_here(job: Callable[[], T]) -> T:
    return job()


@contextmanager
def press_aside(*, wanted: bool) -> Iterator[Press]:
    """Enter this before any thread starts, since it may fork."""
    with ExitStack() as stack:
        press: Press = press_here
        if wanted and "polars" not in sys.modules:  # which starts threads
            with suppress(OSError):  # with no room for a second process, this one says what is wrong
                press = _started(stack)
        yield press


def _started(stack: ExitStack) -> Press:
    import multiprocessing

    # A killed process clears up nothing, so its temporary files go in a folder of ours.
    scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    near, far = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(far, near, scratch), daemon=True)
    process.start()
    stack.callback(process.join)
    stack.callback(process.kill)
    far.close()

    def press(job: Callable[[], Any]) -> Any:
        try:
            near.send(job)
            return near.recv()
        except (EOFError, OSError):  # it failed or died. The job either works here, or shows why
            return job()

    return press


def _serve(connection: "Connection", other_end: "Connection", scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    other_end.close()  # so that this process ends when the command does, however it ends
    with suppress(Exception):
        from signoff.report.render import pdf

        tempfile.tempdir = scratch
        pdf.warm_up()
        while True:
            connection.send(connection.recv()())
    shutil.rmtree(scratch, ignore_errors=True)  # the command may be the one that was killed

"""Runs matplotlib and WeasyPrint, each in a process of its own.

Importing either takes about as long as all that comes before it is needed, so the command does all at once.
"""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from signoff.report.render.press import Press, Runner, press_here

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


@contextmanager
def press_aside(*, with_pdf: bool) -> Iterator[Press]:
    """Start and end the processes. Enter this before any thread starts, since it may fork."""
    with ExitStack() as stack:
        press = press_here
        if "polars" not in sys.modules:  # which starts threads
            with suppress(OSError):  # with no room for another process, this one says what is wrong
                press = Press(
                    draw=_started(_prepare_to_draw, stack),
                    typeset=_started(_prepare_to_typeset, stack) if with_pdf else press_here.typeset,
                )
        yield press


def _prepare_to_draw() -> None:
    # matplotlib would read a file of settings from the working folder, or else from the user's own.
    os.chdir(tempfile.gettempdir())
    os.environ["MATPLOTLIBRC"] = os.devnull
    from signoff.report.render.charts import drawing

    drawing.warm_up()


def _prepare_to_typeset() -> None:
    from signoff.report.render import pdf

    pdf.warm_up()


def _started(prepare: Callable[[], None], stack: ExitStack) -> Runner:
    """Start a process that prepares itself, and then runs the jobs that it is sent."""
    import multiprocessing

    # A killed process clears up nothing, so its temporary files go in a folder of ours.
    scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    near, far = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(prepare, far, near, scratch), daemon=True)
    process.start()
    stack.callback(process.join)
    stack.callback(process.kill)
    far.close()

    def run(job: Callable[[], Any]) -> Any:
        try:
            near.send(job)
            return near.recv()
        except (EOFError, OSError):  # it failed or died. The job either works here, or shows why
            return job()

    return run


def _serve(
    prepare: Callable[[], None], connection: "Connection", other_end: "Connection", scratch: str
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    other_end.close()  # so that this process ends when the command does, however it ends
    tempfile.tempdir = scratch
    with suppress(Exception):
        prepare()
        while True:
            connection.send(connection.recv()())
    shutil.rmtree(scratch, ignore_errors=True)  # the command may be the one that was killed

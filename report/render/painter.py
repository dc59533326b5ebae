"""Turns charts into SVG, in this process or in a second one.

Importing matplotlib takes about as long as reading a million rows, so the command does both at once.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from signoff.report.render.chart import Chart

# Takes the charts, and returns a function that waits for their URLs.
Painter: TypeAlias = Callable[[Sequence["Chart"]], Callable[[], dict["Chart", str]]]


def drawing() -> ModuleType:
    """matplotlib refuses to load if MPLBACKEND names a backend that it lacks, as a notebook's often does."""
    if "matplotlib" not in sys.modules and (backend := os.environ.pop("MPLBACKEND", None)):
        try:
            import matplotlib
        finally:
            os.environ["MPLBACKEND"] = backend
        with suppress(ValueError):  # no chart here uses it, but the caller's own may
            matplotlib.rcParams["backend"] = backend
    return import_module("signoff.report.render.drawing")


def paint_here(charts: Sequence["Chart"]) -> Callable[[], dict["Chart", str]]:
    return lambda: dict(zip(charts, drawing().to_urls(charts), strict=True))


@contextmanager
def painting_aside() -> Iterator[Painter]:
    """Enter this before any thread starts, since it may fork."""
    if "matplotlib" in sys.modules:
        yield paint_here
        return
    near, far = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(far, near), daemon=True)
    process.start()
    far.close()

    def paint(charts: Sequence["Chart"]) -> Callable[[], dict["Chart", str]]:
        from concurrent.futures import ThreadPoolExecutor

        def exchange() -> list[str]:
            near.send(charts)  # blocks until the other process has imported matplotlib
            return list(near.recv())

        sent = ThreadPoolExecutor(1).submit(exchange)

        def wait() -> dict["Chart", str]:
            try:
                return dict(zip(charts, sent.result(), strict=True))
            except (EOFError, OSError):  # it died. Drawing here either works, or shows why
                return paint_here(charts)()

        return wait

    try:
        yield paint
    finally:
        process.kill()


def _serve(connection: Connection, other_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    other_end.close()  # so that this process ends when the command does, however it ends
    with suppress(Exception):
        drawing().warm_up()
        connection.send(drawing().to_urls(connection.recv()))

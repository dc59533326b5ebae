"""Turns charts into SVG, in this process or in a second one.

Importing matplotlib takes about as long as reading a million rows, so the command does both at once.
"""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from signoff.report.render.chart import Chart

# Takes the charts, and returns a function that waits for their URLs.
Painter: TypeAlias = Callable[[Sequence["Chart"]], Callable[[], dict["Chart", str]]]


def paint_here(charts: Sequence["Chart"]) -> Callable[[], dict["Chart", str]]:
    from signoff.report.render.drawing import to_urls

    return lambda: dict(zip(charts, to_urls(charts), strict=True))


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

        def exchange() -> dict["Chart", str]:
            near.send(charts)  # blocks until the other process has imported matplotlib
            return dict(zip(charts, near.recv(), strict=True))

        return ThreadPoolExecutor(1).submit(exchange).result

    try:
        yield paint
    finally:
        process.kill()


def _serve(connection: Connection, other_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    other_end.close()  # so that this process ends when the command does, however it ends
    from signoff.report.render.drawing import to_urls, warm_up

    warm_up()
    with suppress(EOFError, ConnectionError):
        connection.send(to_urls(connection.recv()))

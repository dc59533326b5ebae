"""Reading one step ahead, so that a batch is parsed while the one before it is checked."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Generator[T, None, None]) -> Iterator[T]:
    """Yield the same items, none of which may be None, and raise the same errors in the same order."""
    aside = ThreadPoolExecutor(1)
    coming = aside.submit(next, items, None)
    try:
        while (item := coming.result()) is not None:
            coming = aside.submit(next, items, None)
            yield item
    finally:
        # After an error the garbage collector may be what ends this, and to wait in there can deadlock.
        coming.add_done_callback(lambda _: items.close())
        aside.shutdown(wait=False)

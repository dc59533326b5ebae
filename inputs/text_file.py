"""A text file, gzipped or not, read in whole lines with any line end turned into a newline."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from signoff.errors import DataError
from signoff.inputs.messages import reason

BLOCK_SIZE = 2**22  # characters; small enough to stay in the processor's cache


def occurrences(block: bytes, char: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(char)))  # thrice as fast as bytes.count


class Lines:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.count = 0  # lines read so far

    def read(self, size: int = 0) -> bytes:
        """About `size` characters and then the rest of the line, as UTF-8. Empty at the end."""
        text = self.stream.read(size) + self.stream.readline()
        try:
            block = (text if text[-1:] in "\n" else text + "\n").encode()
        except UnicodeEncodeError as error:
            self.count += text.count("\n", 0, error.start)
            raise
        self.count += occurrences(block, "\n")
        return block

    def __iter__(self) -> Iterator[str]:
        while line := self.read():
            yield line.decode()


@contextmanager
def open_lines(path: Path, name: str, encoding: str) -> Iterator[Lines]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    # Bytes that cannot be decoded pass as surrogates, so that `read` can tell their line.
    with opener(path, "rt", encoding=codec, errors="surrogateescape") as stream:
        lines = Lines(stream)
        try:
            yield lines
        except UnicodeError as error:
            where = f", line {lines.count + 1}" if isinstance(error, UnicodeEncodeError) else ""
            raise not_text(name + where, encoding) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{name}: not a whole gzip file ({reason(error)}). Export it again.") from None


def not_text(where: str, encoding: str) -> DataError:
    return DataError(
        f"{where}: this is not {encoding} text. Save it as UTF-8, or set `encoding` in [data], "
        'such as "cp1252", "gb18030" or "utf-16".'
    )

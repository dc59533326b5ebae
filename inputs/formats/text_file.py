"""A text file, gzipped or not, read in whole lines with any line end turned into a newline."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from signoff.errors import DataError
from signoff.inputs.messages import reason

BLOCK_SIZE = 2**22  # bytes; small enough to stay in the processor's cache


def occurrences(block: bytes, char: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(char)))  # thrice as fast as bytes.count


class Lines:
    def __init__(self, stream: BufferedIOBase, encoding: str) -> None:
        self.count = 0  # lines read so far
        self._stream, self._buffer, self._start, self._after_return = stream, b"", 0, False
        self._decoder = None
        if codecs.lookup(encoding).name != "utf-8":
            # Bytes that cannot be decoded pass as surrogates, so that `read` can tell their line.
            self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")

    def read(self, size: int = 0) -> bytes:
        """`size` bytes and then the rest of the line, as UTF-8. Empty at the end."""
        while not (end := self._buffer.find(b"\n", self._start + size) + 1) and self._fill(size):
            pass
        block = self._buffer[self._start : end or None]
        self._start += len(block)
        if block and not block.endswith(b"\n"):
            block += b"\n"
        if not block.isascii():
            try:
                block.decode()
            except UnicodeDecodeError as error:
                self.count += block.count(b"\n", 0, error.start)
                raise
        block = block if self.count else block.removeprefix(codecs.BOM_UTF8)
        self.count += occurrences(block, "\n")
        return block

    def _fill(self, size: int) -> bool:
        rest = self._buffer[self._start :]
        chunk = raw = self._stream.read(max(size - len(rest), len(rest) - size, 0) + 2**14)
        if self._decoder:
            chunk = self._decoder.decode(raw, not raw).encode(errors="surrogatepass")
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = _with_newlines(chunk)
        self._buffer, self._start = rest + chunk, 0
        return bool(raw)

    def __iter__(self) -> Iterator[str]:
        while line := self.read():
            yield line.decode()


def _with_newlines(chunk: bytes) -> bytes:
    chars = np.frombuffer(chunk, np.uint8)
    returns = np.flatnonzero(chars == ord("\r"))
    if (chars.take(returns + 1, mode="clip") == ord("\n")).all():
        return chunk.replace(b"\r", b"")  # far quicker than replacing two bytes
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


@contextmanager
def open_lines(path: Path, name: str, encoding: str) -> Iterator[Lines]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        lines = Lines(stream, encoding)
        try:
            yield lines
        except UnicodeError as error:
            located = isinstance(error, UnicodeDecodeError) and error.encoding == "utf-8"
            raise not_text(f"{name}, line {lines.count + 1}" if located else name, encoding) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{name}: not a whole gzip file ({reason(error)}). Export it again.") from None


def not_text(where: str, encoding: str) -> DataError:
    return DataError(
        f"{where}: this is not {encoding} text. Save it as UTF-8, or set `encoding` in [data], "
        'such as "cp1252", "gb18030" or "utf-16".'
    )

"""A text file, gzipped or not, read in whole lines with any line end turned into a newline."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import webencodings

from signoff.errors import DataError
from signoff.inputs.formats.table import FileOptions
from signoff.inputs.messages import reason

BLOCK_SIZE = 2**22  # characters; small enough to stay in the processor's cache
LONGEST_LINE = 16_000_000  # characters
_PIECE = 2**15  # characters that are decoded at a time; larger pieces measured thrice as slow
GZIP = b"\x1f\x8b"


def occurrences(block: bytes, char: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(char)))  # thrice as fast as bytes.count


class Lines:
    def __init__(self, text: io.TextIOWrapper, name: str, encoding: str, longest: int) -> None:
        self.count = 0  # lines read so far
        self._text, self._name, self._encoding, self._longest = text, name, encoding, longest

    def read(self, size: int = 0) -> bytes:
        """Read `size` characters and the rest of the line, as UTF-8. At the end, return nothing."""
        parts = []
        while size > 0 and (text := self._text.read(min(size, _PIECE))):
            parts.append(text)
            size -= len(text)
        rest = self._text.readline(self._longest + 1)
        is_too_long = len(rest) > self._longest
        block = self._encoded("".join(parts if is_too_long else [*parts, rest]))
        lines = occurrences(block, "\n")
        if is_too_long:
            raise DataError(
                f"{self._name}, line {self.count + lines + 1}: longer than {self._longest:,} characters. Put "
                "each case on a line of its own, as in CSV or JSON Lines, or save the rows as Parquet."
            )
        if block and not block.endswith(b"\n"):
            block, lines = block + b"\n", lines + 1
        block = block if self.count else block.removeprefix(codecs.BOM_UTF8)
        self.count += lines
        return block

    def _encoded(self, text: str) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError as error:  # at a byte that was not text
            line = self.count + text.count("\n", 0, error.start) + 1
            raise not_text(f"{self._name}, line {line}", self._encoding) from None

    def first(self, most: int) -> list[str]:
        """Return up to so many lines, and fewer if they are very long."""
        lines: list[str] = []
        size = 0
        for line in self:
            lines.append(line)
            size += len(line)
            if len(lines) == most or size > LONGEST_LINE:
                break
        return lines

    def __iter__(self) -> Iterator[str]:
        while line := self.read():
            yield line.decode()


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{name}: not a whole gzip file ({reason(error)}). Export it again.") from None


@contextmanager
def open_lines(path: Path, name: str, options: FileOptions, longest: int | None = None) -> Iterator[Lines]:
    with open_bytes(path, name) as stream:
        encoding = _encoding(stream.peek(3)[:3], options)
        try:
            with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
                yield Lines(text, name, encoding, longest or LONGEST_LINE)
        except UnicodeError:
            raise not_text(name, encoding) from None


def _encoding(start: bytes, options: FileOptions) -> str:
    """Return the encoding. A byte-order mark overrules any but UTF-32, whose own looks like UTF-16's."""
    stated = codecs.lookup(options.encoding)
    if stated.name.startswith("utf-32"):
        return stated.name
    _, found = webencodings.decode(start, webencodings.Encoding(stated.name, stated), "ignore")
    return str(found.codec_info.name)


def not_text(where: str, encoding: str) -> DataError:
    return DataError(
        f"{where}: this is not {encoding} text. Save it as UTF-8, or set `encoding` in [data] to the one "
        'that it was saved in, such as "cp1252" or "gb18030".'
    )

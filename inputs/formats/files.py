"""From what a configuration calls a file to open tables and their hashes."""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.data import Data
from signoff.inputs.dataset import SourceFile
from signoff.inputs.formats.csv_file import CsvFile
from signoff.inputs.formats.frames import open_npy, open_parquet
from signoff.inputs.formats.jsonl_file import JsonLinesFile
from signoff.inputs.formats.table import Table
from signoff.inputs.formats.workbook import Workbook
from signoff.inputs.messages import printable, shown
from signoff.phrases import natural_order

_OTHER_FORMATS = ".pkl .pickle .joblib .npz .pt .zip .bz2 .xz .zst .feather .arrow .h5 .rds .rdata .numbers"


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"{name}: {error.strerror or 'cannot be read'}. Check the path and its access."
        ) from None


def find_files(written: str, base: Path) -> list[tuple[Path, str]]:
    """Each path and the name to show for it, in natural order: part-2 before part-10."""
    if re.match(r"[A-Za-z][\w+.-]+://", written) or "\0" in written:
        raise ConfigError(f"{shown(written)} is not a local path. Download the data, and give its path.")
    pattern = os.path.expanduser(written)  # noqa: PTH111 (Path's own raises on a name such as ~$a.xlsx)
    with file_errors(printable(written)):
        found = [pattern] if (base / pattern).exists() else glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
        files = sorted({match for match in found if (base / match).is_file()}, key=natural_order)
    if found and not files:
        raise DataError(f'{printable(written)}: not a file. For a folder of parts, write "folder/*.parquet".')
    if not files:
        raise DataError(
            f"{printable(written)}: no such file, looking from {printable(base)}. Check the path."
        )
    return [((base / match).absolute(), _name(Path(match), base)) for match in files]


def _name(path: Path, base: Path) -> str:
    if path.is_absolute():
        path = path.relative_to(base.absolute()) if path.is_relative_to(base.absolute()) else Path(path.name)
    return printable(path.as_posix())


def open_file(path: Path, name: str, data: Data, names: Sequence[str]) -> Table:
    """`names` are the columns to look for. A lone array is taken for the first of them."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with file_errors(name):
        if suffix in (".parquet", ".pq", ".parq"):
            return open_parquet(path, name)
        if suffix == ".npy":
            return open_npy(path, name, names[0] if names else "0")
        if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return Workbook(path, name, data.sheet, names)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return JsonLinesFile(path, name, data.encoding)
        if suffix in _OTHER_FORMATS.split():
            raise DataError(
                f"{name}: {suffix} files are not read. Use CSV, Parquet, JSON Lines, .npy or .xlsx."
            )
        return CsvFile(path, name, data.encoding, names)


class Hasher:
    """Hashes files in a thread while they are being parsed."""

    def __init__(self) -> None:
        self.pool, self.closed = ThreadPoolExecutor(1), False
        self.started: dict[Path, tuple[str, os.stat_result, Future[str]]] = {}

    def start(self, path: Path, name: str) -> None:
        if path not in self.started:
            self.started[path] = name, path.stat(), self.pool.submit(self._digest, path)

    def _digest(self, path: Path) -> str:
        digest, buffer = (
            hashlib.sha256(),
            memoryview(bytearray(2**22 if path.stat().st_size > 2**22 else 2**16)),
        )
        with path.open("rb") as file:
            while not self.closed and (size := file.readinto(buffer)):
                digest.update(buffer[:size])
        return digest.hexdigest()

    def files(self) -> Iterator[tuple[Path, SourceFile]]:
        for path, (name, before, digest) in self.started.items():
            with file_errors(name):
                sha256, after = digest.result(), path.stat()
            if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
                raise DataError(f"{name}: the file changed while it was read. Run again once it is complete.")
            yield path, SourceFile(name, before.st_size, sha256)

    def close(self) -> None:
        self.closed = True
        self.pool.shutdown(cancel_futures=True)

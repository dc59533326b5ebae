"""Opens a file as a table, and hashes it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from signoff.errors import DataError
from signoff.inputs.dataset import SourceFile
from signoff.inputs.formats.csv_file import CsvFile
from signoff.inputs.formats.detection import format_of
from signoff.inputs.formats.frames import open_arrow, open_npy, open_parquet
from signoff.inputs.formats.json_document import open_json
from signoff.inputs.formats.paths import file_errors, partitions_of
from signoff.inputs.formats.table import FileOptions, Table
from signoff.inputs.formats.workbook import Workbook


def open_file(path: Path, name: str, options: FileOptions, names: Sequence[str]) -> Table:
    """Open a file in which to look for the columns `names`. A lone array is the first of them."""
    with file_errors(name):
        match kind := format_of(path, name, options):
            case "parquet":
                table = open_parquet(path, name)
            case "arrow" | "arrow stream":
                table = open_arrow(path, name, stream=kind == "arrow stream")
            case "npy":
                table = open_npy(path, name, names[0] if names else "0")
            case "workbook":
                table = Workbook(path, name, options, names)
            case "json":
                table = open_json(path, name, options, names)
            case "csv":
                table = CsvFile(path, name, options, names)
    table.partitions = partitions_of(path)
    return table


class Hasher:
    """Hashes files in a thread while they are being parsed."""

    def __init__(self) -> None:
        self.pool, self.closed = ThreadPoolExecutor(1), False
        self.started: dict[Path, tuple[str, os.stat_result, Future[str]]] = {}

    def start(self, path: Path, name: str) -> None:
        if path not in self.started:
            self.started[path] = name, path.stat(), self.pool.submit(self._digest, path)

    def _digest(self, path: Path) -> str:
        digest = hashlib.sha256()
        buffer = memoryview(bytearray(2**22 if path.stat().st_size > 2**22 else 2**16))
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

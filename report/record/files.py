"""Opens a stored record: a folder, or a PDF with its attachments."""

import io
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.errors import StoredError
from signoff.report.record import upgrades
from signoff.report.record.canonical import Fields, read_fields, well_formed
from signoff.report.record.folder import finish_interrupted
from signoff.report.record.manifest import MANIFEST, RESULT, Manifest, as_written, read_manifest
from signoff.report.record.schema.record import Record


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoredError(f"{error.filename or path}: {error.strerror}. Check that it can be read.") from None


class FolderFiles(Mapping[str, bytes]):
    """A folder's files by name. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        finish_interrupted(folder)
        with reading(folder):
            self._paths = {path.name: path for path in sorted(folder.iterdir()) if path.is_file()}
        self.manifest: Manifest | None = None
        if MANIFEST in self:
            self.manifest = read_manifest(self[MANIFEST], str(folder / MANIFEST))

    def __getitem__(self, name: str) -> bytes:
        with reading(self._paths[name]):
            content = self._paths[name].read_bytes()
        return as_written(content, self.manifest.output(name) if self.manifest else None)

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@contextmanager
def reading_pdf(content: bytes, origin: str) -> Iterator[Any]:
    from pypdf import PdfReader

    logger, quiet = logging.getLogger("pypdf"), logging.NullHandler()
    logger.addHandler(quiet)
    try:
        yield PdfReader(io.BytesIO(content))
    except StoredError:
        raise
    except Exception:  # a damaged PDF can make the parser raise anything
        raise StoredError(
            f"{origin}: not a readable PDF. Give a report's PDF or folder; if this was one, it is damaged."
        ) from None
    finally:
        logger.removeHandler(quiet)


def open_files(path: Path) -> Mapping[str, bytes]:
    """Return the files of the record at this folder, result.json or PDF."""
    try:
        if path.is_file() and path.name != RESULT:
            with reading_pdf(path.read_bytes(), str(path)) as reader:
                files: Mapping[str, bytes] = {name: each[-1] for name, each in reader.attachments.items()}
        else:
            files = FolderFiles(path.parent if path.is_file() else path)
    except OSError as error:
        raise StoredError(f"{path}: {error.strerror}. Give a report's folder or its PDF.") from None
    if RESULT not in files:
        raise StoredError(f"{path}: holds no {RESULT}. Give a report's folder or its PDF.")
    return files


@dataclass(frozen=True)
class Opened:
    """A result.json of any format."""

    fields: Fields  # as they were stored
    record: Record  # in today's format
    is_intact: bool  # it matches its own digest

    @classmethod
    def read(cls, files: Mapping[str, bytes], origin: str) -> "Opened":
        fields = read_fields(files[RESULT], origin)
        with well_formed(origin):
            return cls(fields, Record.from_json(upgrades.upgraded(fields, files)), upgrades.is_intact(fields))


def intact_record(files: Mapping[str, bytes], origin: str) -> Record:
    """Return the record among these files. Refuse it if it was edited."""
    opened = Opened.read(files, origin)
    if not opened.is_intact:
        raise StoredError(
            f"{origin}: the result was edited after it was written. `signoff verify` says where."
        )
    return opened.record


def is_sign_off(folder: Path) -> bool:
    """Say whether a folder holds a result.json that is not a check's."""
    path = folder / RESULT
    return path.is_file() and not re.match(
        rb'\s*\{\s*"format":\s*\d+,\s*"document":\s*"check', path.read_bytes()
    )

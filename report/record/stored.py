"""Opens a stored report: a folder, or a PDF with its attachments."""

import io
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from signoff.errors import StoredError
from signoff.metrics.core.counts import CountTable
from signoff.report.record import thresholds
from signoff.report.record.canonical import document_of
from signoff.report.record.folder import finish_interrupted
from signoff.report.record.formats import Record
from signoff.report.record.joint_format import JointRecord
from signoff.report.record.manifest import MANIFEST, RESULT, Manifest, as_written, read_manifest
from signoff.report.study.findings import Findings, Tables
from signoff.report.study.targets import JointFindings

CHECKS = "checks"  # in the archive, beside a version's revisions


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoredError(f"{error.filename or path}: {error.strerror}. Check that it can be read.") from None


class FolderFiles(Mapping[str, bytes]):
    """A folder's files by name, read when asked for."""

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


def attachments(content: bytes, origin: str) -> dict[str, bytes]:
    with reading_pdf(content, origin) as reader:
        return {name: contents[-1] for name, contents in reader.attachments.items()}


def open_report(path: Path) -> Mapping[str, bytes]:
    try:
        if path.is_file() and path.name != RESULT:
            files: Mapping[str, bytes] = attachments(path.read_bytes(), str(path))
        else:
            files = FolderFiles(path.parent if path.is_file() else path)
    except OSError as error:
        raise StoredError(f"{path}: {error.strerror}. Give a report's folder or its PDF.") from None
    if RESULT not in files:
        raise StoredError(f"{path}: holds no {RESULT}. Give a report's folder or its PDF.")
    return files


def table_name(files: Mapping[str, bytes], stem: str) -> str | None:
    return next((name for name in (f"{stem}.csv", f"{stem}.parquet") if name in files), None)


def read_table(files: Mapping[str, bytes], findings: Findings, stem: str) -> CountTable | None:
    name = table_name(files, stem)
    return count_table(thresholds.scan(name, files[name]), name, findings, stem) if name else None


def count_table(written: pl.LazyFrame, name: str, findings: Findings, stem: str) -> CountTable:
    """Refuses counts other than those whose digest the result holds."""
    # The other columns follow from these, and in a large table would take most of the memory.
    frame = thresholds.collected(written.select(pl.col("^(threshold|.*[tf]p)$")), name)
    rows = findings.basis.judged_rows if stem == thresholds.JUDGED else findings.basis.choosing_rows
    if {"threshold", "tp", "fp"} <= set(frame.columns) and len(frame) > 1:
        tp, fp = (frame[column].fill_null(-1).to_numpy() for column in ("tp", "fp"))
        table = CountTable(frame["threshold"][1:].to_numpy(), tp, fp, findings.settings.data.direction)
        counts = findings.counts if stem == thresholds.JUDGED else findings.choice.counts
        if table.digest == rows.counts and (whole := thresholds.with_sums(table, frame, counts)) is not None:
            return whole
    raise StoredError(
        f"{name}: its counts are not those that {RESULT} was made from. Restore it from a copy."
    )


def read_tables(files: Mapping[str, bytes], findings: Findings) -> Tables | None:
    judged = choosing = read_table(files, findings, thresholds.JUDGED)
    if findings.basis.test_rows:
        choosing = read_table(files, findings, thresholds.VALIDATION)
    return Tables(choosing, judged) if choosing is not None and judged is not None else None


def is_check(result: bytes) -> bool:
    return document_of(result) in ("check", "check of targets")


def intact_findings(content: bytes, origin: str) -> Findings | JointFindings:
    if is_check(content):
        raise StoredError(f"{origin}: is a check in service, not a sign-off. Give the sign-off's folder.")
    record = read_sign_off(content, origin)
    refuse_edited(record.is_intact, origin)
    return record.findings


def read_sign_off(content: bytes, origin: str) -> Record | JointRecord:
    return (JointRecord if document_of(content) == "targets" else Record).read(content, origin)


def refuse_edited(is_intact: bool, origin: str) -> None:
    if not is_intact:
        raise StoredError(
            f"{origin}: the result was edited after it was written. `signoff verify` says where."
        )


def versions(archive: Path) -> list[Path]:
    """The folder of each model version."""
    return [version for model in _folders(archive) for version in _folders(model)]


def numbered(home: Path) -> list[Path]:
    """The revisions in a version's folder, or in that of its checks, from the first."""
    found = _folders(home) if os.path.lexists(home) else []
    return sorted((path for path in found if re.fullmatch("[0-9]+", path.name)), key=lambda at: int(at.name))


def revisions(archive: Path) -> list[Path]:
    """Each version's sign-offs, and then its checks."""
    return [path for home in versions(archive) for path in (*numbered(home), *numbered(home / CHECKS))]


def _folders(parent: Path) -> list[Path]:
    """Not by a glob, which would pass over a folder that it cannot read."""
    with reading(parent):
        return sorted(path for path in parent.iterdir() if not path.name.startswith(".") and path.is_dir())

"""signoff-sample.json, which freezes a design, and the sheets on which its rows are labelled."""

import hashlib
import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from signoff.errors import ConfigError, OutputError, StoredError
from signoff.inputs.columns.ids import as_in_sheet
from signoff.inputs.columns.texts import as_key
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.sheets import MARK, label_columns
from signoff.report.record import digests
from signoff.report.record.canonical import read_fields, to_bytes, well_formed
from signoff.report.record.schema.evidence import DrawFile
from signoff.report.study.draw import FirstSheet, SampleDesign

SAMPLE_NAME = "signoff-sample.json"


@dataclass(frozen=True, kw_only=True)
class SampleFile:
    format: int = 3  # a draw that 0.2.0 began keeps its own
    look: int  # the last whose rows have been asked for, or 0 while the first sheet is out
    design: SampleDesign | None
    first: FirstSheet | None = None  # until the design has it
    sheets: tuple[str, ...] = ()  # the hash of each as it was written

    @property
    def first_sheet(self) -> FirstSheet | None:
        return self.design.first if self.design else self.first

    def to_bytes(self) -> bytes:
        return to_bytes(DrawFile.of(self).as_json())


def read_sample(path: Path) -> SampleFile:
    try:
        with well_formed(str(path)):
            found = DrawFile.of(read_fields(path.read_bytes(), str(path))).to(SampleFile)
    except OSError as error:
        raise ConfigError(
            f"{path}: {error.strerror}. Run `signoff sample` first; in Python, give its draw as sample=."
        ) from None
    is_whole = found.first is not None and found.first.one_in > 1 and found.look == 0
    if design := found.design:
        is_whole = design.digest == digests.of_design(design) and 1 <= found.look <= len(design.plan.chances)
    if not is_whole:
        raise StoredError(f"{path}: it was edited after the draw. Restore it from a copy.")
    return found


def sheet_name(look: int) -> str:
    return f"to-label-{look}.csv"


def sheet(ids: pl.Series, config: Config, marks: pl.Series | None) -> bytes:
    """Return the ids, empty columns for the labels and any marks, and nothing that could sway a label."""
    assert config.data.id
    targets = config.by_target().values() or [config]
    columns = dict.fromkeys(
        name for own in targets for name in label_columns(own, bool(config.target)).values()
    )
    frame = pl.DataFrame({config.data.id: as_in_sheet(as_key(ids)), **columns})
    text = (frame if marks is None else frame.with_columns(marks.alias(MARK))).write_csv()
    # Without a byte-order mark Excel misreads UTF-8, and takes a file that begins with ID for another format.
    return text.encode("utf-8" if text.isascii() and not text.startswith("ID") else "utf-8-sig")


def sheet_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_untouched(path: Path, written: Container[str]) -> bool:
    """Return whether the file has one of these hashes. Anything else may hold somebody's work."""
    try:
        return sheet_hash(path.read_bytes()) in written
    except OSError:
        return False


def write_whole(path: Path, content: bytes) -> None:
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        staged.write_bytes(content)
        staged.replace(path)
    except OSError as error:
        raise OutputError(
            f"{path}: cannot be written ({error.strerror}). Close it, or check its folder."
        ) from None
    finally:
        staged.unlink(missing_ok=True)

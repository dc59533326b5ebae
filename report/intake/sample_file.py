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
from signoff.report.record import digests
from signoff.report.record.canonical import read_fields, to_bytes, well_formed
from signoff.report.record.schema.evidence import DrawFile
from signoff.report.study.draw import SampleDesign

SAMPLE_NAME = "signoff-sample.json"


@dataclass(frozen=True, kw_only=True)
class SampleFile:
    look: int  # the last whose rows have been asked for
    design: SampleDesign
    sheets: tuple[str, ...] = ()  # the hash of each as it was written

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
    if found.design.digest != digests.of_design(found.design) or not 1 <= found.look <= len(
        found.design.plan.chances
    ):
        raise StoredError(f"{path}: it was edited after the draw. Restore it from a copy.")
    return found


def sheet_name(look: int) -> str:
    return f"to-label-{look}.csv"


def sheet(ids: pl.Series, config: Config) -> bytes:
    """Ids and an empty column, and nothing that could sway a label."""
    data = config.data
    assert data.id
    frame = pl.DataFrame({data.id: as_in_sheet(as_key(ids)), data.correct or data.label: None})
    text = frame.write_csv()
    # Without the mark Excel misreads UTF-8, and takes a file that begins with ID for another format.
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

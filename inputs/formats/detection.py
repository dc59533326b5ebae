"""Tells a file's format by its first bytes, and failing that by its name."""

import os
import re
import zipfile
from pathlib import Path
from typing import Literal, TypeAlias

from signoff.errors import DataError
from signoff.inputs.formats.table import FileOptions
from signoff.inputs.formats.text_file import open_bytes

Format: TypeAlias = Literal["parquet", "arrow", "arrow stream", "npy", "workbook", "json", "csv"]

_SIGNATURES: dict[Format, bytes] = {
    "arrow": b"ARROW1\0",
    "arrow stream": b"\xff\xff\xff\xff",
    "npy": b"\x93NUMPY",
    "workbook": b"\xd0\xcf\x11\xe0",
}
_SUFFIXES: dict[Format, str] = {
    "parquet": ".parquet .pq .parq",
    "arrow": ".arrow .feather .ipc",
    "npy": ".npy",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    "json": ".json .jsonl .ndjson",
}
_UNPACK, _EXPORT = "Unpack it first", "Export the rows as CSV, Parquet or JSON Lines"
# What is not read: how it begins, its usual endings, and what to do.
_OTHERS = {
    "a NumPy .npz archive": (rb"PK\x03\x04.{26}[^/]{1,80}\.npy", ".npz", "Save each array with numpy.save"),
    "a PyTorch file": (rb"PK\x03\x04.{26}.{1,80}/data\.pkl", ".pt .pth", _EXPORT),
    "a zip archive": (rb"PK\x03\x04", ".zip", _UNPACK),
    "a bzip2 archive": (rb"BZh[1-9]1AY&SY", ".bz2", _UNPACK),
    "an xz archive": (rb"\xfd7zXZ\0", ".xz", _UNPACK),
    "a Zstandard archive": (rb"\x28\xb5\x2f\xfd", ".zst", _UNPACK),
    "a 7-Zip archive": (rb"7z\xbc\xaf", ".7z", _UNPACK),
    "a tar archive": (rb".{257}ustar[\0 ]{1,2}[\x000]", ".tar", _UNPACK),
    "a Python pickle": (rb"\x80[\x02-\x05]", ".pkl .pickle .joblib", f"It could run code. {_EXPORT}"),
    "an HDF5 file": (rb"\x89HDF", ".h5 .hdf5", _EXPORT),
    "an R data file": (rb"(RD[XA][23]\n)?X\n\0\0\0[\x02\x03]", ".rds .rdata", _EXPORT),
    "an SQLite database": (rb"SQLite format 3\0", "", _EXPORT),
    "a DuckDB database": (rb".{8}DUCK.\0", "", _EXPORT),
    "an Avro file": (rb"Obj\x01", ".avro", _EXPORT),
    "an ORC file": (rb"ORC.{0,20}\0", ".orc", _EXPORT),
    "a Feather file of version 1": (rb"FEA1\0", "", "Save it again as Feather, in today's version"),
    "a MATLAB file": (rb"MATLAB \d\.\d MAT-file", ".mat", _EXPORT),
    "a Stata file": (rb"<stata_dta>", ".dta", _EXPORT),
    "an SPSS file": (rb"\$FL[23]@", ".sav", _EXPORT),
    "a SAS file": (rb"\0{12}\xc2\xea\x81\x60", ".sas7bdat", _EXPORT),
    "a PDF": (rb"%PDF-", "", "Give the file of scores and labels"),
    "an image": (rb"\x89PNG|\xff\xd8\xff", "", "Give the file of scores and labels"),
    "a Git LFS pointer": (rb"version https://git-lfs\.", "", "Fetch the data with `git lfs pull`"),
}
_MARKS = (b"\xff\xfe", b"\xfe\xff")


def format_of(path: Path, name: str, options: FileOptions) -> Format:
    """Return a file's format, and refuse by its name any that is not read."""
    with open_bytes(path, name) as stream:
        start, packed = stream.read(1024), not hasattr(stream, "raw")
    if found := _binary_format(path, start):
        if packed:
            raise DataError(f"{name}: this is a binary {found} file inside gzip. {_UNPACK}.")
        return found
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    named = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), None)
    others = [kind for kind, (begins, _, _) in _OTHERS.items() if re.match(begins, start, re.S)]
    if named == "workbook" and start.startswith(b"PK"):  # damaged, as its reader will say
        return named
    if others := others or [kind for kind, (_, endings, _) in _OTHERS.items() if suffix in endings.split()]:
        raise DataError(f"{name}: this is {others[0]}, a format that is not read. {_OTHERS[others[0]][2]}.")
    if named in (None, "json"):
        _refuse_binary(start, name, options)
    is_json = re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*"\s*:', start)
    return named or ("json" if is_json else "csv")


def _binary_format(path: Path, start: bytes) -> Format | None:
    if start.startswith(b"PAR1"):
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            if file.read() == b"PAR1" or b"\0" in start:  # a header, too, could begin so
                return "parquet"
    if start.startswith(b"PK\x03\x04") and _holds_workbook(path):
        return "workbook"
    return next((kind for kind, begins in _SIGNATURES.items() if start.startswith(begins)), None)


def _holds_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.startswith("xl/workbook.") for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def _refuse_binary(start: bytes, name: str, options: FileOptions) -> None:
    """Refuse a file with zero bytes, which text has only if each character takes several."""
    wide = len("aa".encode(options.encoding)) - len("a".encode(options.encoding)) > 1
    marked = start.startswith(_MARKS) and start[2:4] != b"\0\0"
    if wide or marked:
        return
    if re.match(rb"(\xff\xfe\0\0|\0\0\xfe\xff)|\0?([\t\n\r -~]\0){4}|\0{0,3}([\t\n\r -~]\0{3}){4}", start):
        width = 32 if b"\0\0" in start[:4] else 16
        order = "" if b"\xff" in start[:4] else "-be" if start[0] == 0 else "-le"
        raise DataError(
            f'{name}: this looks like UTF-{width} text. Set `encoding` in [data] to "utf-{width}{order}".'
        )
    controls = len(re.findall(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]", start))
    if b"\0" in start.partition(b"\n")[0] or controls > max(len(start) // 20, 8):
        raise DataError(f"{name}: this is a binary file, in a format that is not read. {_EXPORT}.")

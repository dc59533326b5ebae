"""What the workbook reader does not tell: a sheet's merged cells and, before it is loaded, its extent."""

import posixpath
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    expat.ExpatError,
    ElementTree.ParseError,
    EOFError,
    LookupError,
    ValueError,
    RuntimeError,
)
_DIGITS = "0123456789"


@dataclass(frozen=True)
class Merge:
    """A range of merged cells, counted from 0."""

    rows: range
    columns: range


@dataclass
class Outline:
    filled: int = 0  # cells with a value
    rows: int = 0
    columns: int = 0
    lowest: str = ""  # a cell of the last row, such as B7
    rightmost: str = ""
    merges: list[Merge] = field(default_factory=list)


def sheet_parts(path: Path) -> dict[str, str] | None:
    """Return each sheet's file within an .xlsx, and nothing for another kind of workbook."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        stored = {name.lower(): name for name in archive.namelist()}
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    parts = {}
    for sheet in sheets:
        link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        part = posixpath.normpath(posixpath.join("/xl", targets.get(link, ""))).lstrip("/").lower()
        parts[sheet.attrib["name"]] = stored.get(part) or stored.get(part.removeprefix("xl/"), "")
    return parts


def outline_of(path: Path, part: str) -> Outline:
    found, cell = Outline(), ""

    def meet(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cell
        tag = tag.rpartition(":")[2]
        if tag == "c":
            cell = attributes.get("r", "")
        elif tag in ("v", "is"):
            found.filled += 1
            row, column = _place(cell) if cell else (0, 0)
            if row >= found.rows:
                found.rows, found.lowest = row + 1, cell
            if column >= found.columns:
                found.columns, found.rightmost = column + 1, cell
        elif tag == "mergeCell" and ":" in attributes["ref"]:
            (top, left), (bottom, right) = map(_place, attributes["ref"].replace("$", "").split(":"))
            found.merges.append(Merge(range(top, bottom + 1), range(left, right + 1)))

    parser = expat.ParserCreate()
    parser.StartElementHandler = meet
    with zipfile.ZipFile(path) as archive, archive.open(part) as file:
        parser.ParseFile(file)
    return found


def _place(cell: str) -> tuple[int, int]:
    letters = cell.rstrip(_DIGITS)
    return int(cell[len(letters) :]) - 1, _column(letters)


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(letters.upper()[::-1])) - 1

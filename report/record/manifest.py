"""manifest.json: the hash of every input and output. It carries its own digest too."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from signoff.inputs.dataset import SourceFile
from signoff.report.record.canonical import digest, read_fields, well_formed
from signoff.report.text import folder_name

MANIFEST, RESULT, POLICY = "manifest.json", "result.json", "policy.json"
HTML, PDF, SUMMARY = "report.html", "report.pdf", "summary.md"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1] = 1
    archived: bool = False
    result_digest: str
    inputs: tuple[SourceFile, ...]
    outputs: tuple[SourceFile, ...]
    versions: dict[str, str]

    def output(self, name: str) -> SourceFile | None:
        return next((file for file in self.outputs if file.name == name), None)

    def to_bytes(self) -> bytes:
        return _sealed(self.model_dump(mode="json"))


def of_target(name: str, target: str | None) -> str:
    """Return what a file is called when each of several targets has one.

    >>> of_target("thresholds.csv", "af"), of_target("thresholds.csv", None)
    ('thresholds.af.csv', 'thresholds.csv')
    """
    stem, _, suffix = name.rpartition(".")
    return name if target is None else f"{stem}.{folder_name(target)}.{suffix}"


def source_file(path: Path) -> SourceFile:
    with path.open("rb") as file:
        return SourceFile(path.name, path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def matches(content: bytes, file: SourceFile) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def as_written(content: bytes, file: SourceFile | None) -> bytes:
    """Undo what git's core.autocrlf does to line ends, if that gives the very bytes that were hashed."""
    if file is None or len(content) == file.size:
        return content
    unix = content.replace(b"\r\n", b"\n")
    return next((each for each in (unix, unix.replace(b"\n", b"\r\n")) if matches(each, file)), content)


def is_as_written(path: Path, file: SourceFile) -> bool:
    """Say whether a path holds the file that was hashed. Only one of another size is read whole."""
    if path.stat().st_size == file.size:
        return source_file(path).sha256 == file.sha256
    return matches(as_written(path.read_bytes(), file), file)


def extends(content: bytes, original: SourceFile) -> bool:
    """Say whether the content is the original with more appended, as signing a PDF leaves it."""
    return len(content) > original.size and matches(content[: original.size], original)


def _sealed(fields: dict[str, object]) -> bytes:
    return json.dumps(fields | {"seal": digest(fields)}, indent=1).encode() + b"\n"


def read_manifest(content: bytes, origin: str) -> Manifest | None:
    """Parse a manifest, or return None if any byte differs from what was written."""
    try:
        fields = json.loads(content)
        fields.pop("seal")
    except (ValueError, KeyError, AttributeError, TypeError, RecursionError):
        return None
    content = content.replace(b"\r\n", b"\n")  # as git may have checked it out
    if _sealed(fields) != content:
        return None
    with well_formed(origin):
        return Manifest.model_validate(read_fields(content, origin))


def manifest_in(folder: Path) -> Manifest | None:
    """Return the folder's manifest, or None if it has none or a damaged one."""
    path = folder / MANIFEST
    return read_manifest(path.read_bytes(), str(path)) if path.is_file() else None

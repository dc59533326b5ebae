"""Says what a record is about, and where it came from."""

from datetime import datetime
from typing import Any, Literal

from signoff.report.record.schema.base import Settings, Shape, Verdict


class SourceFile(Shape):
    name: str
    size: int
    sha256: str


class Provenance(Shape):
    sources: dict[str, Any]
    files: tuple[SourceFile, ...]
    records: tuple[int, ...]
    notes: tuple[str, ...]
    score_type: str
    versions: dict[str, str]


class Whole(Shape):
    """The sign-off of several targets, of which this record shows one."""

    digest: str
    verdict: Verdict | None
    targets: tuple[str, ...]
    shown: str


class Identity(Shape):
    format: Literal[3] = 3
    document: Literal["sign-off", "check"]
    digest: str
    issued: datetime
    model: Settings
    part_of: Whole | None = None
    settings: Settings
    provenance: Provenance

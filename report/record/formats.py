"""The stored formats, and a result as it was read in one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from signoff.metrics.core.counts import CountTable
from signoff.report.record.canonical import Fields, read_fields, well_formed
from signoff.report.study.findings import Findings, Provenance


class Format(Protocol):
    """What the module of each format provides. `fields` is result.json as it was stored."""

    def digest(self, fields: Fields) -> str: ...

    def findings(self, fields: Fields) -> Findings: ...

    def policy(
        self, fields: Fields, f: Findings, choosing: CountTable | None, examples: list[float]
    ) -> Any: ...

    def policy_differences(self, stored: Fields, expected: Any) -> Iterator[str]: ...

    def from_counts(
        self, fields: Fields, f: Findings, judged: CountTable | None, choosing: CountTable | None
    ) -> Iterator[str]: ...

    def from_data(self, fields: Fields, f: Findings, config: Path) -> tuple[Iterator[str], Provenance]: ...

    def needs_data(self, f: Findings) -> list[str]: ...

    def never_checked(self, f: Findings) -> list[str]: ...


if TYPE_CHECKING:
    from signoff.report.record import format1, format2

    _FORMATS: tuple[Format, ...] = (format1, format2)


def format_of(fields: Fields) -> Format:
    """Imported on demand, so that a new report never loads an old format."""
    module: Format = import_module(f"signoff.report.record.format{fields['format']}")
    return module


@dataclass(frozen=True)
class Record:
    fields: Fields
    findings: Findings
    is_intact: bool  # it matches its own digest

    @classmethod
    def read(cls, content: bytes, origin: str) -> "Record":
        fields = read_fields(content, origin)
        rules = format_of(fields)
        with well_formed(origin):
            return cls(fields, rules.findings(fields), fields["digest"] == rules.digest(fields))

    @property
    def format(self) -> Format:
        return format_of(self.fields)

    def from_data(self, config: Path) -> tuple[Iterator[str], Provenance]:
        return self.format.from_data(self.fields, self.findings, config)

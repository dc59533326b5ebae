"""A check as it is stored: result.json, and the tallies that it follows from. Its digest is format 2's."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from signoff.errors import ConfigError
from signoff.report.record import format2
from signoff.report.record.canonical import Fields, read_fields, well_formed
from signoff.report.record.check_intake import take_in
from signoff.report.service.findings import CheckFindings
from signoff.report.service.judging import findings_from
from signoff.report.service.tallies import CheckTallies
from signoff.report.study.findings import Provenance

TALLIES = "tallies.json"


def sealed(findings: CheckFindings) -> CheckFindings:
    return findings.with_fields(digest=format2.digest(findings.model_dump(mode="json")))


def tallies_bytes(tallies: CheckTallies) -> bytes:
    return _adapter().dump_json(tallies) + b"\n"


@cache
def _adapter() -> TypeAdapter[CheckTallies]:
    return TypeAdapter(CheckTallies)


@dataclass(frozen=True)
class CheckRecord:
    fields: Fields
    findings: CheckFindings
    is_intact: bool  # it matches its own digest

    @classmethod
    def read(cls, content: bytes, origin: str) -> "CheckRecord":
        fields = read_fields(content, origin)
        with well_formed(origin):
            findings = CheckFindings.model_validate(fields)
            return cls(fields, findings, findings.digest == format2.digest(fields))

    def from_counts(self, tallies: bytes) -> Iterator[str]:
        """Where the result differs from what its stored tallies give."""
        f = self.findings
        with well_formed(TALLIES):
            stored = _adapter().validate_python(json.loads(tallies))
        yield from self._differences(findings_from(f.settings, stored, f.provenance))

    def from_data(self, config: Path) -> tuple[Iterator[str], Provenance]:
        """The rows and the policy are looked for where the check found them."""
        f, sources = self.findings, self.findings.provenance.sources
        if "data" not in sources:
            raise ConfigError("This check was made from a frame, so --recompute has no file to read again.")
        read = take_in(
            sources["data"], config, f.request, policy=Path(sources["policy"]), time=f.settings.data.time
        )
        # The sign-off may have been signed since.
        sign_off = replace(read.tallies.sign_off, signed=f.sign_off.signed, refused=f.sign_off.refused)
        fresh = findings_from(read.config, replace(read.tallies, sign_off=sign_off), read.provenance)
        return self._differences(fresh), read.provenance

    def _differences(self, expected: CheckFindings) -> Iterator[str]:
        due: Any = expected.model_dump(mode="json")
        return format2.policy_differences(format2.findings_only(self.fields), format2.findings_only(due))

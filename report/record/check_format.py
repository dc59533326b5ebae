"""A check as it is stored: result.json, and the tallies that it follows from. Its digest is format 2's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pydantic import TypeAdapter

from signoff.errors import ConfigError
from signoff.report.record import format2, joint_format
from signoff.report.record.canonical import Fields, document_of, read_fields, well_formed
from signoff.report.record.check_intake import take_in
from signoff.report.record.intake import Configured
from signoff.report.service.findings import CheckFindings
from signoff.report.service.judging import findings_from
from signoff.report.service.tallies import CheckTallies
from signoff.report.service.targets import JointCheckFindings, joined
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
        yield from format2.differences(
            self.fields, f, lambda: findings_from(f.settings, stored, f.provenance)
        )

    def from_data(self, config: Path | Configured) -> tuple[Iterator[str], Provenance]:
        """The rows and the policy are looked for where the check found them."""
        f, sources = self.findings, self.findings.provenance.sources
        if "data" not in sources:
            raise ConfigError("This check was made from a frame, so --recompute has no file to read again.")
        read = take_in(
            sources["data"],
            Configured.of(config),
            f.request,
            policy=Path(sources["policy"]),
            time=f.settings.data.time,
        )
        # The sign-off may have been signed since.
        sign_off = replace(read.tallies.sign_off, signed=f.sign_off.signed, refused=f.sign_off.refused)
        fresh = partial(findings_from, read.config, replace(read.tallies, sign_off=sign_off), read.provenance)
        return format2.differences(self.fields, f, fresh), read.provenance


@dataclass(frozen=True)
class JointCheckRecord:
    fields: Fields
    findings: JointCheckFindings
    parts: dict[str, CheckRecord]
    is_intact: bool

    @classmethod
    def read(cls, content: bytes, origin: str) -> "JointCheckRecord":
        return cls(*joint_format.read_parts(content, origin, JointCheckFindings, CheckRecord))

    def differences(self, files: Mapping[str, bytes]) -> Iterator[str]:
        f = self.findings
        return joint_format.unfounded(self.fields, f, joined(f.targets, f.settings, f.provenance))

    def from_data(self, config: Path) -> tuple[Iterator[str], Provenance]:
        targets = Configured.of(config).by_target()
        if list(targets) != list(self.parts):
            return iter(["the configuration has other targets"]), self.findings.provenance
        found = {name: part.from_data(targets[name]) for name, part in self.parts.items()}
        texts = (
            f"targets.{name}: {text}" for name, (differences, _) in found.items() for text in differences
        )
        return texts, next(iter(found.values()))[1]


def read_check(content: bytes, origin: str) -> CheckRecord | JointCheckRecord:
    return (CheckRecord if document_of(content) == "check" else JointCheckRecord).read(content, origin)

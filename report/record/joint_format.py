"""A result for several targets as it is stored. Each target is a record of its own within it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from signoff.report.record import format2
from signoff.report.record.canonical import Fields, read_fields, well_formed
from signoff.report.record.formats import Record
from signoff.report.record.intake import Configured, take_in_each
from signoff.report.record.manifest import POLICY, RESULT
from signoff.report.study.findings import Provenance
from signoff.report.study.provenance import joint_provenance
from signoff.report.study.targets import JointFindings, joined
from signoff.report.text import folder_name

_OWN_FILES = ("thresholds", "tallies")


def digest(fields: Fields) -> str:
    digests = {"digests": [[name, part["digest"]] for name, part in fields["targets"].items()]}
    return format2.digest(fields | {"targets": digests, "warnings": []})


def sealed(findings: Any) -> Any:
    """Its targets must be sealed already."""
    fields = findings.model_dump(mode="json", exclude={"targets"})
    targets = {name: {"digest": part.digest} for name, part in findings.targets.items()}
    return findings.with_fields(digest=digest(fields | {"targets": targets}))


def read_parts(content: bytes, origin: str, whole: type[BaseModel], part: Callable[..., Any]) -> Any:
    """The fields, the findings, each target's record, and whether all of them match their digests."""
    fields = read_fields(content, origin)
    with well_formed(origin):
        findings: Any = whole.model_validate(fields)
        parts = {
            name: part(own, findings.targets[name], own["digest"] == format2.digest(own))
            for name, own in fields["targets"].items()
        }
        is_intact = findings.digest == digest(fields) and all(each.is_intact for each in parts.values())
        return fields, findings, parts, is_intact


def unfounded(fields: Fields, stored: Any, due: Any) -> Iterator[str]:
    """Where a whole differs from the one that its own targets give."""
    apart = {"digest", "targets"}
    loaded, expected = (each.model_dump(mode="json", exclude=apart) for each in (stored, due))
    own = {key: value for key, value in fields.items() if key not in apart}
    yield from format2.COMPARER.differences(own, expected, loaded=loaded)
    if list(stored.targets) != [target.name for target in stored.settings.target]:
        yield "targets are not those of the settings"


def policy_of(findings: JointFindings, policies: Mapping[str, Any]) -> Fields:
    """policy.json, around those of the targets that have one."""
    return {
        "format": findings.format,
        "model": findings.model.name,
        "version": findings.model.version,
        "verdict": findings.verdict,
        "draft": findings.draft,
        "names": list(findings.targets),
        "targets": dict(policies),
    }


def file_of(target: str, name: str) -> str:
    """What one of a report's files is called, if it is a target's."""
    stem, _, suffix = name.rpartition(".")
    return f"{stem}.{folder_name(target)}.{suffix}" if name.startswith(_OWN_FILES) else name


class TargetFiles(Mapping[str, bytes]):
    """A joint report's files, as if they were those of one target."""

    def __init__(self, files: Mapping[str, bytes], target: str) -> None:
        self._files, self._target = files, target

    def __getitem__(self, name: str) -> bytes:
        content = self._files[file_of(self._target, name)]
        if name not in (RESULT, POLICY):
            return content
        return json.dumps(read_fields(content, name).get("targets", {})[self._target], indent=1).encode()

    def __contains__(self, name: object) -> bool:
        return (
            super().__contains__(name) if name == POLICY else file_of(self._target, str(name)) in self._files
        )

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._files if not name.startswith(_OWN_FILES))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True)
class JointRecord:
    fields: Fields
    findings: JointFindings
    parts: dict[str, Record]
    is_intact: bool  # it and each target match their own digests

    @classmethod
    def read(cls, content: bytes, origin: str) -> "JointRecord":
        return cls(*read_parts(content, origin, JointFindings, Record))

    def differences(self, files: Mapping[str, bytes]) -> Iterator[str]:
        f = self.findings
        yield from unfounded(self.fields, f, joined(f.targets, f.settings, f.provenance))
        stored = read_fields(files[POLICY], POLICY) if POLICY in files else {}
        # Each target's part is checked with that target.
        if stored != policy_of(f, stored.get("targets", {})):
            yield f"{POLICY} is not the policy of this result"

    def from_data(self, config: Path) -> tuple[Iterator[str], Provenance]:
        configured, found, origins = Configured.of(config), [], []
        if [target.name for target in configured.settings.target] != list(self.parts):
            return iter(["the configuration has other targets"]), self.findings.provenance
        for name, run, _ in take_in_each(configured, None, draft=self.findings.draft):
            differences, origin = format2.from_run(self.parts[name].fields, self.parts[name].findings, run)
            found += [f"targets.{name}: {text}" for text in differences]
            origins.append(origin)
        return iter(found), joint_provenance(configured.settings, origins)

"""`signoff.load`."""

import os
from collections import ChainMap
from pathlib import Path
from typing import Any

from signoff.report.joint import JointResult
from signoff.report.record import stored
from signoff.report.record.branding import LOGOS, STYLESHEET, Branding
from signoff.report.record.joint_format import TargetFiles
from signoff.report.record.manifest import PDF, RESULT, matches
from signoff.report.result import Result
from signoff.report.study.targets import JointFindings


def load(path: str | os.PathLike[str]) -> Result | Any:
    """Read back a report from its folder, its result.json or its PDF. It needs no data.

    One for several targets is a `JointResult`.

    Raises
    ------
    StoredError
        If it is not a report, was edited, or is in a newer format.
    """
    files = stored.open_report(Path(path))
    loaded = {RESULT: files[RESULT]}
    findings = stored.intact_findings(loaded[RESULT], str(path))
    if not isinstance(files, stored.FolderFiles):
        loaded[PDF] = Path(path).read_bytes()
    elif files.manifest and files.manifest.result_digest == findings.digest:
        present = ((file, files[file.name]) for file in files.manifest.outputs if file.name in files)
        loaded |= {file.name: content for file, content in present if matches(content, file)}
    styled = findings.provenance.sources.get("report")
    branding = Branding({name: files[name] for name in (*LOGOS, STYLESHEET) if styled and name in files})
    every = ChainMap(loaded, files)  # type: ignore[arg-type]
    if isinstance(findings, JointFindings):
        tables = {
            name: stored.read_tables(TargetFiles(every, name), own) for name, own in findings.targets.items()
        }
        return JointResult.of(findings, tables, branding, loaded)
    return Result.of(findings, stored.read_tables(every, findings), branding, loaded)

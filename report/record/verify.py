"""`signoff verify`: checks a report folder, an archive or a lone PDF, and says what it did not check."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from signoff.errors import ConfigError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.report.record import stored, thresholds
from signoff.report.record.check_format import TALLIES, CheckRecord, JointCheckRecord
from signoff.report.record.contents import AnyFindings, Audit, check_against_data, check_contents
from signoff.report.record.folder import finish_interrupted
from signoff.report.record.joint_format import file_of
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, Manifest, extends, matches
from signoff.report.service.findings import CheckFindings
from signoff.report.study.findings import Findings
from signoff.report.text import folder_name, listed

_DIGEST_ON_PAGE = 16  # characters: the fewest that any release has printed
_LEDGER = "The ledger: whether these rows had been seen before is taken from the result."
_SIGNERS = (
    "Who approved: hashes show damage, not forgery. Only a signature shows that; check it in a PDF reader."
)


def verify(path: Path, config: Path | None = None) -> Iterator[Audit]:
    """One report at a time, so that an archive of any size takes the memory of one."""
    for audit in _audits(path, only_one=config is not None):
        in_service = isinstance(audit.record, CheckRecord | JointCheckRecord)
        if config and audit.record:
            check_against_data(audit, audit.record, config)
        else:
            apart = "" if in_service else ", and that the splits are apart"
            wanting = [f"that the counts come from the data{apart}", *audit.needs_data]
            audit.unchecked += [f"Without --recompute: {what}." for what in wanting]
        audit.unchecked += [f"{name}, which is not part of the report." for name in audit.other_files]
        audit.unchecked += [_SIGNERS] if in_service else [_LEDGER, _SIGNERS]
        yield audit


def _audits(path: Path, only_one: bool) -> Iterator[Audit]:
    finish_interrupted(path)
    with stored.reading(path):
        if not path.exists():
            raise StoredError(f"{path}: no such file or folder. Give a report's folder, an archive or a PDF.")
        if path.is_file():
            in_folder = path.name in (RESULT, MANIFEST, POLICY, HTML)
            yield audit_folder(path.parent) if in_folder else _audit_pdf(path)
            return
        if any((path / name).exists() for name in (RESULT, MANIFEST)):
            yield audit_folder(path)
            return
    found = stored.revisions(path)
    if not found:
        raise StoredError(f"{path}: holds no report. Give a report's folder, the top of an archive or a PDF.")
    if only_one and len(found) > 1:
        raise ConfigError("--recompute checks one report. Give the folder of one revision.")
    yield from map(_audit_revision, found)


def _audit_revision(revision: Path) -> Audit:
    audit = audit_folder(revision)
    if audit.manifest and not audit.manifest.archived:  # a working folder that happens to lie this deep
        return audit
    audit.unchecked.append("That the newest revisions are all there: losing one leaves no gap.")
    number = int(revision.name)
    if number > 1 and not revision.with_name(str(number - 1)).is_dir():
        audit.differences.append(f"revision {number - 1}, before this one, is missing")
    if f := audit.record and audit.record.findings:
        place = folder_name(f.model.name).casefold(), folder_name(f.model.version).casefold()
        home = revision.parent
        homes = [home, home.parent] if home.name == stored.CHECKS else [home]
        if place not in [(each.parent.name.casefold(), each.name.casefold()) for each in homes]:
            audit.differences.append(
                f"{RESULT}: is for {f.model.name} {f.model.version}, and is filed elsewhere"
            )
    return audit


def audit_folder(folder: Path) -> Audit:
    audit, files = Audit(folder), stored.FolderFiles(folder)
    audit.manifest = files.manifest
    if audit.manifest is None:
        audit.differences.append(f"{MANIFEST}: {'has changed' if MANIFEST in files else 'is missing'}")
    else:
        _check_hashes(audit, audit.manifest, files)
    if RESULT in files:
        check_contents(audit, files)
    f = audit.record.findings if audit.record else None
    audit.differences += [
        text for name in _absent(files, f) if (text := f"{name}: is missing") not in audit.differences
    ]
    if f is None:
        return audit
    if audit.manifest and audit.manifest.result_digest != f.digest:
        audit.differences.append(f"{MANIFEST}: is for another result")
    if audit.manifest:
        tables = [name for names in _tables_of(f) for name in names]
        unlisted = {RESULT, POLICY, HTML, *tables}.intersection(audit.other_files)
        audit.differences += [f"{name}: is not in the manifest" for name in sorted(unlisted)]
    if HTML in files and f.digest.encode() not in files[HTML]:
        audit.differences.append(f"{HTML}: shows another result than {RESULT}")
    if PDF in files:
        _check_pages(audit, files[PDF], PDF, files[RESULT], f)
    audit.unchecked.append(
        f"The text of {listed([name for name in (HTML, PDF) if name in files]) or HTML}: "
        "only the hash, and the result's digest on the page, were compared."
    )
    return audit


def _absent(files: Mapping[str, bytes], f: AnyFindings | None) -> Iterator[str]:
    """What every report has, whatever its manifest lists."""
    yield from (name for name in (RESULT, HTML) if name not in files)
    yield from (
        names[0] for names in (_tables_of(f) if f else ()) if not any(name in files for name in names)
    )


def _tables_of(f: AnyFindings) -> list[list[str]]:
    """The names that each of its files of counts could have."""
    if isinstance(f, Findings):
        return [[f"{stem}.csv", f"{stem}.parquet"] for stem in thresholds.stems(f)]
    if isinstance(f, CheckFindings):
        return [[TALLIES]]
    return [
        [file_of(target, name) for name in names]
        for target, own in f.targets.items()
        for names in _tables_of(own)
    ]


def _check_hashes(audit: Audit, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    archived, written = manifest.archived, {file.name: file for file in manifest.outputs}
    for name in dict.fromkeys([*written, *files]):
        if name in written and name not in files:
            audit.differences.append(f"{name}: is missing")
        elif name == MANIFEST or (name in written and matches(files[name], written[name])):
            continue
        elif not archived and name.lower().endswith(".pdf") and _signed_copy(files[name], written.get(PDF)):
            audit.signed.append(name)
        elif name in written:
            audit.differences.append(f"{name}: has changed")
        elif archived and not name.startswith("."):
            audit.differences.append(f"{name}: was added")
        else:
            audit.other_files.append(name)
    audit.checked.append(f"the hashes of {len(written) + 1} files")
    if audit.signed:
        audit.unchecked.append(
            f"What was added to {', '.join(audit.signed)} at signing; the report in it is whole."
        )


def _signed_copy(content: bytes, original: SourceFile | None) -> bool:
    if original is None or not extends(content, original):
        return False
    try:
        with stored.reading_pdf(content, PDF) as reader:
            fields = (reader.get_fields() or {}).values()
            return any(field.get("/FT") == "/Sig" and field.get("/V") for field in fields)
    except StoredError:
        return False


def _audit_pdf(path: Path) -> Audit:
    audit, files = Audit(path), stored.open_report(path)
    check_contents(audit, files)
    if audit.record:
        _check_pages(audit, path.read_bytes(), path.name, files[RESULT], audit.record.findings)
    audit.unchecked.append(
        "The PDF's own bytes, and its pages beyond their digest: that takes its manifest or a signature."
    )
    return audit


def _check_pages(audit: Audit, content: bytes, name: str, result: bytes, findings: AnyFindings) -> None:
    try:
        with stored.reading_pdf(content, name) as reader:
            attached, text = reader.attachments[RESULT][-1], reader.pages[0].extract_text()
    except StoredError as error:
        audit.differences.append(str(error))
        return
    if attached != result or findings.digest[:_DIGEST_ON_PAGE] not in "".join(text.split()):
        audit.differences.append(f"{name}: shows another result than {RESULT}")

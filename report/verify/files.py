"""Checks a record's files: a folder against its manifest, and a PDF against the result that it carries."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from signoff.errors import StoredError
from signoff.inputs.dataset import SourceFile
from signoff.report.record import digests, thresholds, upgrades
from signoff.report.record.files import FolderFiles, Opened, open_files, reading_pdf
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, Manifest, extends, matches
from signoff.report.text import listed
from signoff.report.verify.audit import Audit, check_result


def audit_folder(folder: Path) -> Audit:
    audit, files = Audit(folder), FolderFiles(folder)
    audit.manifest = files.manifest
    if audit.manifest is None:
        audit.differences.append(f"{MANIFEST}: {'has changed' if MANIFEST in files else 'is missing'}")
    else:
        _check_hashes(audit, audit.manifest, files)
    if RESULT in files:
        check_result(audit, files)
    required = [[RESULT], [HTML], *(_files_of_counts(audit.opened) if audit.opened else ())]
    for names in required:  # whatever the manifest lists
        missing = f"{names[0]}: is missing"
        if not any(name in files for name in names) and missing not in audit.differences:
            audit.differences.append(missing)
    if audit.opened is None:
        return audit
    digest = audit.opened.record.digest
    if audit.manifest and audit.manifest.result_digest != digest:
        audit.differences.append(f"{MANIFEST}: is for another result")
    if audit.manifest:
        unlisted = {POLICY}.union(*required).intersection(audit.other_files)
        audit.differences += [f"{name}: is not in the manifest" for name in sorted(unlisted)]
    if HTML in files and digest.encode() not in files[HTML]:
        audit.differences.append(f"{HTML}: shows another result than {RESULT}")
    if PDF in files:
        _check_pages(audit, files[PDF], PDF, files[RESULT], digest)
    audit.unchecked.append(
        f"The text of {listed([name for name in (HTML, PDF) if name in files]) or HTML}: "
        "only the hash, and the result's digest on the page, were compared."
    )
    return audit


def audit_pdf(path: Path) -> Audit:
    audit, files = Audit(path), open_files(path)
    check_result(audit, files)
    if audit.opened:
        _check_pages(audit, path.read_bytes(), path.name, files[RESULT], audit.opened.record.digest)
    audit.unchecked.append(
        "The PDF's own bytes, and its pages beyond their digest: that takes its manifest or a signature."
    )
    return audit


def _files_of_counts(opened: Opened) -> Iterator[list[str]]:
    """Yield, for each file of counts that a record needs, the names that it could have."""
    yield from ([name] for name in upgrades.counts_beside(opened.fields))
    for f in opened.record.findings:
        yield from (thresholds.possible_names(stem, f.target) for stem in thresholds.stems(f))


def _check_hashes(audit: Audit, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    archived, written = manifest.archived, {file.name: file for file in manifest.outputs}
    for name in dict.fromkeys([*written, *files]):
        if name in written and name not in files:
            audit.differences.append(f"{name}: is missing")
        elif name == MANIFEST or (name in written and matches(files[name], written[name])):
            continue
        elif (
            not archived and name.lower().endswith(".pdf") and _is_signed_copy(files[name], written.get(PDF))
        ):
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


def _is_signed_copy(content: bytes, original: SourceFile | None) -> bool:
    if original is None or not extends(content, original):
        return False
    try:
        with reading_pdf(content, PDF) as reader:
            fields = (reader.get_fields() or {}).values()
            return any(field.get("/FT") == "/Sig" and field.get("/V") for field in fields)
    except StoredError:
        return False


def _check_pages(audit: Audit, content: bytes, name: str, result: bytes, digest: str) -> None:
    try:
        with reading_pdf(content, name) as reader:
            attached, text = reader.attachments[RESULT][-1], reader.pages[0].extract_text()
    except StoredError as error:
        audit.differences.append(str(error))
        return
    if attached != result or digest[: digests.SHORT] not in "".join(text.split()):
        audit.differences.append(f"{name}: shows another result than {RESULT}")

"""`signoff archive`: files a report under its model and version, or a check beside it. Never overwrites."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from signoff.errors import StoredError
from signoff.report.archive.folders import CHECKS
from signoff.report.record.files import FolderFiles
from signoff.report.record.folder import finish_interrupted
from signoff.report.record.manifest import MANIFEST, PDF, RESULT, Manifest, matches, source_file
from signoff.report.record.staging import flush, staging
from signoff.report.study.record import Record
from signoff.report.text import version_folder
from signoff.report.verify.files import audit_folder

_GIT_ATTRIBUTES = ".gitattributes"


@dataclass(frozen=True)
class Filed:
    revision: Path
    is_new: bool
    left_out: list[str]


def archive(folder: Path, to: Path, attach: Sequence[Path] = ()) -> Filed:
    """File a report in the archive.

    `attach` names other files to keep with the report, such as the scan of a signed page.
    """
    finish_interrupted(folder)
    if not (folder / RESULT).is_file():
        raise StoredError(f"{folder}: holds no report. Run `signoff report` first, and give its folder.")
    audit = audit_folder(folder)
    if audit.differences:
        raise StoredError(
            f"{folder}: not archived, because {audit.differences[0]}. Run `signoff report` again."
        )
    assert audit.opened and audit.manifest
    record = audit.opened.record.to(Record)
    if record.part_of:
        raise StoredError(
            f"{folder}: shows only the target {record.part_of.shown!r}, and cannot stand for the model. "
            "Archive the result for all of its targets."
        )
    if record.draft:
        raise StoredError(f"{folder}: is a draft, which is no record. Run `signoff report` without --draft.")
    home = _home(to, record)
    outputs = {file.name: file for file in audit.manifest.outputs}
    added = {name: folder / name for name in audit.signed}
    for path in attach:
        if not path.is_file() or path.name in (*outputs, *added, MANIFEST):
            raise StoredError(
                f"{path}: cannot be attached. Give a file, under a name that the report does not use."
            )
        added[path.name] = path
    left_out = [name for name in audit.other_files if name not in added]
    with staging(home) as staged:
        files = FolderFiles(folder)
        for name in outputs.keys() - added.keys():
            (staged / name).write_bytes(files[name])
        for name, path in added.items():
            shutil.copyfile(path, staged / name)
        # The revision's manifest covers the signatures and attachments too.
        outputs |= {name: source_file(staged / name) for name in added}
        manifest = audit.manifest.model_copy(update={"outputs": tuple(outputs.values()), "archived": True})
        (staged / MANIFEST).write_bytes(manifest.to_bytes())
        if any(source_file(staged / name) != file for name, file in outputs.items()):
            raise StoredError(f"{folder}: changed while it was being copied. Archive it again.")
        for path in staged.iterdir():
            flush(path)
            path.chmod(0o444)
        flush(staged)
        numbers = sorted(int(path.name) for path in home.iterdir() if path.name.isdecimal())
        for number in reversed(numbers):
            if _holds(home / str(number), manifest, list(added)):
                return Filed(home / str(number), False, left_out)
        if not (home / _GIT_ATTRIBUTES).exists():
            (home / _GIT_ATTRIBUTES).write_bytes(b"# These files are checked byte by byte.\n* -text\n")
        revision = staged.rename(home / str(max(numbers, default=0) + 1))
        flush(home)
        return Filed(revision, True, left_out)


def _home(to: Path, record: Record) -> Path:
    home = to / version_folder(record.model.name, record.model.version)
    return home / CHECKS if record.watches else home


def _holds(revision: Path, new: Manifest, added: list[str]) -> bool:
    """Say whether a whole revision has the same result from the same inputs; the time of issue may differ."""
    files = FolderFiles(revision)
    old = files.manifest
    if old is None or old.result_digest != new.result_digest:
        return False
    if (old.inputs, old.versions) != (new.inputs, new.versions):
        return False
    names = {file.name for file in old.outputs}
    adds_something = any(
        file not in old.outputs if file.name in added else file.name == PDF and PDF not in names
        for file in new.outputs
    )
    return not adds_something and all(
        file.name in files and matches(files[file.name], file) for file in old.outputs
    )

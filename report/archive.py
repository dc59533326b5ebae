"""`signoff archive`: files a report under its model and version, and never overwrites."""

import errno
import os
import shutil
from pathlib import Path

from signoff.errors import StoredError
from signoff.report.folder import staging
from signoff.report.manifest import MANIFEST, Manifest, read_manifest
from signoff.report.outputs import PDF, RESULT
from signoff.report.provenance import source_file
from signoff.report.text import folder_name
from signoff.report.verify import check_folder


def archive(folder: Path, to: Path) -> tuple[Path, bool]:
    """The revision that holds this report, and whether it is new."""
    if not (folder / RESULT).is_file():
        raise StoredError(f"{folder}: holds no report. Run `signoff report` first, and give its folder.")
    check = check_folder(folder)
    if check.differences:
        raise StoredError(
            f"{folder}: not archived, because {check.differences[0]}. Run `signoff report` again."
        )
    assert check.findings and check.manifest
    if check.findings.basis.draft:
        raise StoredError(f"{folder}: is a draft, which is no record. Run `signoff report` without --draft.")
    model = check.findings.model
    home = to / folder_name(model.name) / folder_name(model.version)
    # The revision's manifest covers the signatures too.
    names = dict.fromkeys([*(file.name for file in check.manifest.outputs), *check.signed])
    with staging(home) as staged:
        for name in names:
            shutil.copyfile(folder / name, staged / name)
        outputs = {file.name: file for file in check.manifest.outputs}
        outputs |= {name: source_file(staged / name) for name in check.signed}
        manifest = check.manifest.model_copy(update={"outputs": tuple(outputs.values())})
        (staged / MANIFEST).write_bytes(manifest.to_bytes())
        if any(source_file(staged / name) != file for name, file in outputs.items()):
            raise StoredError(f"{folder}: changed while it was being copied. Archive it again.")
        for path in staged.iterdir():
            _flush(path)
            path.chmod(0o444)
        _flush(staged)
        while True:
            numbers = sorted(int(path.name) for path in home.iterdir() if path.name.isdecimal())
            for number in reversed(numbers):
                if _holds(home / str(number), manifest, check.signed):
                    return home / str(number), False
            revision = home / str(max(numbers, default=0) + 1)
            try:
                staged.rename(revision)  # atomic, and fails if another run took the number first
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:
                _flush(home)
                return revision, True


def _holds(revision: Path, new: Manifest, signed: list[str]) -> bool:
    """Whether a whole revision has the same result from the same inputs; the time of issue may differ."""
    path = revision / MANIFEST
    old = read_manifest(path.read_bytes(), str(path)) if path.is_file() else None
    if old is None or (old.result_digest, old.inputs, old.versions) != (
        new.result_digest,
        new.inputs,
        new.versions,
    ):
        return False
    names = {file.name for file in old.outputs}
    adds_something = any(
        file not in old.outputs if file.name in signed else file.name == PDF and PDF not in names
        for file in new.outputs
    )
    return not adds_something and all(
        (revision / file.name).is_file() and source_file(revision / file.name) == file for file in old.outputs
    )


def _flush(path: Path) -> None:
    """A revision must be on the disk before its name is."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

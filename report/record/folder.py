"""Writes a folder all or nothing, and replaces only what signoff itself wrote there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff.errors import OutputError
from signoff.inputs.dataset import SourceFile
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, extends, manifest_in
from signoff.report.study.provenance import source_file

STAGING = ".signoff-staging-"
# A stranger's file under one of these names would pass for part of the report.
_RESERVED = [RESULT, POLICY, HTML, PDF, MANIFEST, "thresholds.csv"]


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty folder whose files then replace the report in `folder`. A refusal comes before any work."""
    with staging(folder) as staged:
        _replaceable(folder, _RESERVED)
        _refuse_records(folder)
        yield staged
        _publish(staged, folder)


def _refuse_records(folder: Path) -> None:
    """An archived report must stay, and so must one that has a signed copy beside it."""
    manifest = manifest_in(folder)
    if manifest is None:
        return
    if manifest.archived:
        raise OutputError(f"{folder} is an archived report, so it is kept. Choose another folder.")
    original = manifest.output(PDF)
    for copy in folder.glob("*.[pP][dD][fF]"):
        if original and copy.is_file() and extends(copy.read_bytes(), original):
            raise OutputError(
                f"{copy} is a signed copy of the report there, which is therefore kept. "
                "File it with `signoff archive`, and choose another folder for a new report."
            )


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder on the same file system. On failure nothing is left, not even `folder`."""
    import portalocker

    made: list[Path] = []
    area = folder / f"{STAGING}{secrets.token_hex(6)}"
    try:
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        (area / "new").mkdir(parents=True)
        with (area / "locking").open("wb") as lock:
            portalocker.lock(lock, portalocker.LockFlags.EXCLUSIVE)
            (area / "locking").rename(area / "lock")
            yield area / "new"
        _clear_abandoned(folder)
    except OSError as error:
        cause = error.strerror or str(error)
        raise OutputError(
            f"{folder}: cannot write there ({cause}). Make room, or choose another folder."
        ) from None
    finally:
        shutil.rmtree(area, ignore_errors=True)
        with suppress(OSError):
            for path in made:
                path.rmdir()  # fails, as it should, once it holds anything


def _clear_abandoned(folder: Path) -> None:
    """A run that was killed leaves its staging folder behind, no longer locked."""
    import portalocker

    for path in folder.glob(f"{STAGING}*/lock"):
        with suppress(OSError, portalocker.LockException), path.open("rb") as lock:
            portalocker.lock(lock, portalocker.LockFlags.EXCLUSIVE | portalocker.LockFlags.NON_BLOCKING)
            shutil.rmtree(path.parent)


def _replaceable(folder: Path, names: list[str]) -> list[str]:
    """The files of an earlier report in the folder. Refuses if one of `names` is anything else."""
    listed = _listed_in(folder)
    # A run that was killed while moving its files has left its manifests in its staging folder.
    ours = listed.union(*map(_listed_in, folder.glob(f"{STAGING}*/*/")))
    known = {file.name for file in ours if Path(file.name).name == file.name}
    found = []
    for name in sorted({*names, *known}):
        path = folder / name
        if name in known and path.is_file() and not path.is_symlink() and source_file(path) in ours:
            found.append(name)
        elif name in names and os.path.lexists(path):
            changed = any(file.name == name for file in listed)
            cause = (
                "was changed, or signed, since signoff wrote it" if changed else "was not written by signoff"
            )
            raise OutputError(f"{path} {cause}, so it is kept. Move it away, or choose another folder.")
    return found


def _listed_in(folder: Path) -> set[SourceFile]:
    with suppress(FileNotFoundError):  # another run's staging folder can go at any moment
        if manifest := manifest_in(folder):
            return {*manifest.outputs, source_file(folder / MANIFEST)}
    return set()


def _publish(staged: Path, folder: Path) -> None:
    """Move the staged files into place. If any move fails, put back what was there."""
    names = sorted((path.name for path in staged.iterdir()), key=lambda name: name == MANIFEST)
    retired = staged.with_name("old")
    retired.mkdir()
    moves = [(folder / name, retired / name) for name in _replaceable(folder, names + _RESERVED)]
    moves += [(staged / name, folder / name) for name in names]
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise

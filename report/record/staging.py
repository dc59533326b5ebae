"""A place to prepare files, on the file system where they will go, and held by one run at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff.errors import OutputError

_INSIDE = ".signoff-staging"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder within `folder`. On failure nothing new is left, not even a new `folder`."""
    with work_area(folder / _INSIDE, folder) as area:
        yield emptied(area / "new")


def emptied(folder: Path) -> Path:
    """Make a folder anew, since a run that was killed may have left something there."""
    remove(folder)
    folder.mkdir()
    return folder


@contextmanager
def work_area(area: Path, target: Path, precious: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield `area` once any other run has left it. Then remove it, unless it holds anything `precious`."""
    made: list[Path] = []
    try:
        made = [path for path in area.parents if not path.exists()]
        with _locked(area.with_name(f"{area.name}.lock")):
            area.mkdir(exist_ok=True)
            try:
                yield area
            finally:
                if not any((area / name).exists() for name in precious):
                    remove(area)
    except OSError as error:
        cause = error.strerror or str(error)
        raise OutputError(
            f"{target}: cannot write there ({cause}). Make room, or choose another folder."
        ) from None
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()  # fails, as it should, once it holds anything


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold the lock on a file.

    The system frees the lock of a run that is killed. The file is never renamed, which Windows refuses.
    """
    import portalocker

    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            file = path.open("ab")
        except FileNotFoundError:  # the last holder has just removed an empty parent
            continue
        with file:
            try:
                portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            except portalocker.LockException:
                raise OSError("it cannot be locked against another run") from None
            if not _is_still_at(path, file.fileno()):
                continue
            try:
                yield
            finally:
                if os.name == "posix":  # while it is held, so that a waiting run finds it gone
                    path.unlink(missing_ok=True)
        if os.name != "posix":
            with suppress(OSError):  # Windows keeps a file that another run has open
                path.unlink()
        return


def _is_still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def remove(folder: Path) -> None:
    for path in folder.rglob("*") if os.name != "posix" else ():
        with suppress(OSError):
            path.chmod(0o700)  # Windows deletes no file that is read-only
    shutil.rmtree(folder, ignore_errors=True)


def flush(path: Path) -> None:
    """Flush a file or a folder to the disk, where content must be before its name is."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

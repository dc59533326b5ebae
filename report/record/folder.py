"""Writes a report's folder all or nothing, and replaces only what signoff itself wrote there.

No system can swap several files at once. So the moves are listed first, and the folder is out of sight
while they are made. A run that is killed then leaves the old report, the new one or no folder, and the
next command finishes its moves. A folder that holds anything else, or cannot be renamed, stays in sight;
its old files all leave before a new one comes.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from signoff.errors import OutputError
from signoff.report.record.manifest import (
    HTML,
    MANIFEST,
    PDF,
    POLICY,
    RESULT,
    SUMMARY,
    extends,
    is_as_written,
    manifest_in,
)
from signoff.report.record.staging import emptied, work_area

# Somebody else's file under one of these names would pass for part of the report.
_RESERVED = [RESULT, POLICY, HTML, PDF, SUMMARY, MANIFEST, "thresholds.csv"]
_DECISIVE = [POLICY, RESULT, MANIFEST]  # first to go and last to come, as programs look for these
EARLIER = "earlier"  # where judged reports are set aside
_JOURNAL, _HIDDEN = "moves.json", "folder"


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose files then replace the report in `folder`.

    A refusal comes before any work.
    """
    with _holding(folder) as area:
        _replaceable(folder, _RESERVED)
        _refuse_records(folder)
        emptied(area / "old")
        yield emptied(area / "new")
        _publish(area, folder)


def finish_interrupted(folder: Path) -> None:
    with suppress(OSError):
        if (_area(folder) / _JOURNAL).exists():
            with _holding(folder):
                pass


@contextmanager
def _holding(folder: Path) -> Iterator[Path]:
    with work_area(_area(folder), folder, precious=(_JOURNAL, _HIDDEN)) as area:
        if (area / _JOURNAL).exists():
            _make_moves(area, _real(folder))
        yield area


def _real(folder: Path) -> Path:
    return Path(os.path.realpath(folder))


def _area(folder: Path) -> Path:
    """Return the work area: beside the folder, unless that is closed to us or on another file system."""
    real = _real(folder)
    beside = not os.path.lexists(real) or (os.access(real.parent, os.W_OK) and not os.path.ismount(real))
    return real.with_name(f".{real.name[:50]}.signoff") if beside and real.name else real / ".signoff"


def _refuse_records(folder: Path) -> None:
    """Refuse to replace an archived report, or one that has a signed copy beside it."""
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


def _replaceable(folder: Path, names: list[str]) -> list[str]:
    """Name the files of an earlier report in the folder, and refuse if one of `names` is anything else."""
    manifest = manifest_in(folder)
    listed = (
        {file.name: file for file in manifest.outputs if Path(file.name).name == file.name}
        if manifest
        else {}
    )
    found = [MANIFEST] if manifest else []
    for name in sorted({*names, *listed} - {*found}):
        path, file = folder / name, listed.get(name)
        if file and path.is_file() and not path.is_symlink() and is_as_written(path, file):
            found.append(name)
        elif name in names and os.path.lexists(path):
            cause = "was changed, or signed, since signoff wrote it" if file else "was not written by signoff"
            raise OutputError(f"{path} {cause}, so it is kept. Move it away, or choose another folder.")
    return found


def _publish(area: Path, folder: Path) -> None:
    coming = sorted((path.name for path in (area / "new").iterdir()), key=_lateness)
    going = sorted(_replaceable(folder, coming + _RESERVED), key=_lateness, reverse=True)
    real = _real(folder)
    if not real.exists():
        (area / "new").rename(real)
        return
    ours_alone = {path.name for path in real.iterdir()} <= {*going, EARLIER}
    listing = area / "listing"
    listing.write_text(
        json.dumps({"going": going, "coming": coming, "aside": _aside(real, area / "new")}), "utf-8"
    )
    listing.replace(area / _JOURNAL)
    if ours_alone:
        with suppress(OSError):  # Windows renames no folder that is in use
            real.rename(area / _HIDDEN)
    _make_moves(area, real)


def _aside(folder: Path, new: Path) -> str | None:
    """Return where to keep the folder's report, if it has a verdict or a status and the new one differs."""
    old, coming = manifest_in(folder), manifest_in(new)
    if old is None or coming is None or old.result_digest == coming.result_digest:
        return None
    with suppress(FileNotFoundError, ValueError, KeyError):
        stored = json.loads((folder / RESULT).read_bytes())
        if stored["verdict"] is None and not stored.get("status"):
            return None
    return next(place for number in count(1) if not (folder / (place := f"{EARLIER}/{number}")).exists())


def _lateness(name: str) -> int:
    return _DECISIVE.index(name) if name in _DECISIVE else -1


def _make_moves(area: Path, folder: Path) -> None:
    """Make the journal's moves, from wherever an earlier try stopped.

    If one fails, as when a viewer holds a file, all are undone.
    """
    journal = json.loads((area / _JOURNAL).read_text("utf-8"))
    place = area / _HIDDEN if (area / _HIDDEN).exists() else folder
    retired = place / journal["aside"] if journal["aside"] else area / "old"
    moves = [(place / name, retired / name) for name in journal["going"]]
    arrivals = [(area / "new" / name, place / name) for name in journal["coming"]]
    done = [move for move in moves if move[1].exists()] + [move for move in arrivals if not move[0].exists()]
    try:
        place.mkdir(exist_ok=True)
        retired.mkdir(parents=True, exist_ok=True)
        for source, target in moves + arrivals:
            if (source, target) not in done and source.exists():
                source.rename(target)
                done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        with suppress(OSError):
            retired.rmdir()
            (place / EARLIER).rmdir()
        _close(area, place, folder)
        raise
    _close(area, place, folder)


def _close(area: Path, place: Path, folder: Path) -> None:
    if place != folder:
        place.rename(folder)
    (area / _JOURNAL).unlink()

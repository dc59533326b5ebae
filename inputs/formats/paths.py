"""From what a configuration calls a source to its files: a path, a glob, a folder of parts, or a list."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from signoff.errors import ConfigError, DataError
from signoff.inputs.messages import printable, shown
from signoff.phrases import natural_order

_PART = r"part[-_.].*|\d+_\d+|.*\.(parquet|pq|parq|arrow|feather)"
# These keep the files of deleted rows, which only their log can tell from the rest.
_LOGGED_TABLES = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"{name}: {error.strerror or 'cannot be read'}. Check the path and its access."
        ) from None


def find_files(written: str | Sequence[str], base: Path) -> list[tuple[Path, str]]:
    """Return each path and the name to show for it, as listed or else with part-2 before part-10."""
    if isinstance(written, str):
        return [((base / match).absolute(), _name(Path(match), base)) for match in _matches(written, base)]
    files: dict[str, tuple[Path, str]] = {}
    for path, name in (file for each in written for file in find_files(each, base)):
        if os.path.realpath(path) in files:
            raise ConfigError(f"{name} is listed twice, so its rows would count twice. Name it once.")
        files[os.path.realpath(path)] = path, name
    return list(files.values())


def partitions_of(path: Path) -> dict[str, str | None]:
    """Return the columns that folders such as split=test stand for."""
    folders = takewhile(lambda name: "=" in name[1:], reversed(path.parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(list(folders)))
    return {key: None if value == _NO_PARTITION else value for key, value in pairs}


def _matches(written: str, base: Path) -> list[str]:
    if re.match(r"[A-Za-z][\w+.-]+://", written) or "\0" in written:
        raise ConfigError(f"{shown(written)} is not a local path. Download the data, and give its path.")
    pattern = os.path.expanduser(written)  # noqa: PTH111 (Path's own raises on a name such as ~$a.xlsx)
    with file_errors(printable(written)):
        found = [pattern] if (base / pattern).exists() else glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
        files = {match for match in found if (base / match).is_file()}
        if not found:
            raise DataError(
                f"{printable(written)}: no such file, looking from {printable(base)}. Check the path."
            )
        return sorted(files or (part for folder in found for part in _parts(folder, base)), key=natural_order)


def _parts(written: str, base: Path) -> list[str]:
    """Find a folder's parts. Spark and its like hide other files behind a dot or an underscore."""
    folder, parts = base / written, []
    for mark, kind in _LOGGED_TABLES.items():
        if any(folder.glob(mark)):
            raise DataError(
                f"{printable(written)}: this is a {kind} table, whose files may hold deleted rows. "
                "Export it as Parquet, or pass it to signoff.evaluate as a frame."
            )

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith((".", "_"))]
        for name in sorted(name for name in names if not name.startswith((".", "_"))):
            parts.append(str(Path(written, Path(parent, name).relative_to(folder))))
            if not re.fullmatch(_PART, name.lower()) and not partitions_of(Path(parent, name)):
                raise DataError(
                    f"{printable(written)}: this folder holds more than the parts of one table, such as "
                    f'{shown(name)}. Name the files with a pattern, such as "folder/*.csv".'
                )
    if not parts:
        raise DataError(f"{printable(written)}: not a file, nor a folder of parts. Check the path.")
    return parts


def _name(path: Path, base: Path) -> str:
    if path.is_absolute():
        path = path.relative_to(base.absolute()) if path.is_relative_to(base.absolute()) else Path(path.name)
    return printable(path.as_posix())

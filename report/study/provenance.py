"""Where a result came from: its files, its versions and its date, with nothing of this machine."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import signoff
from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile

_PATHS = {
    "model": ("artifact",),
    "data": ("file", "validation", "test"),
    "sample": ("pool", "labels"),
    "policy": ("from",),
    "baseline": ("from",),
    "report": ("logo", "stylesheet"),
}
_OF_A_TARGET = ("policy", "baseline")
_LIBRARIES = ("numpy", "scipy", "polars", "matplotlib", "jinja2", "weasyprint")


@dataclass(frozen=True, kw_only=True)
class Provenance:
    sources: dict[str, Any]  # the configuration's paths, by table; never absolute
    files: tuple[SourceFile, ...]
    records: tuple[int, ...]  # data rows read for each split
    notes: tuple[str, ...]
    score_type: str
    versions: dict[str, str]


def now() -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC).replace(microsecond=0)
    except (ValueError, OverflowError, OSError):
        raise ConfigError(
            f"SOURCE_DATE_EPOCH is {epoch!r}. Give whole seconds since 1970, or unset it."
        ) from None


def without_paths(config: Config) -> Config:
    """Return the settings without their paths, on which the result does not depend."""
    exclude: dict[str, Any] = {
        table: {"frozen" if key == "from" else key for key in keys} for table, keys in _PATHS.items()
    }
    exclude["target"] = {"__all__": {table: exclude[table] for table in _OF_A_TARGET}}
    fields = config.model_dump(exclude_none=True, exclude=exclude)
    for section in fields["report"]["section"]:
        section.pop("file", None)
    return Config.model_validate(fields)


def _paths(config: Config) -> dict[str, Any]:
    def among(fields: dict[str, Any]) -> dict[str, Any]:
        sources = {
            table: {key: relative(fields[table][key]) for key in keys if key in fields.get(table, ())}
            for table, keys in _PATHS.items()
        }
        return {table: paths for table, paths in sources.items() if paths}

    fields = config.model_dump(exclude_none=True)
    of_targets = list(map(among, fields["target"]))
    return among(fields) | ({"target": of_targets} if any(of_targets) else {})


def joint_provenance(config: Config, parts: Sequence[Provenance]) -> Provenance:
    """Return that of several targets together."""
    sources = {table: paths for table, paths in _paths(config).items() if table != "data"}
    return replace(
        parts[0],
        sources={table: paths for table, paths in parts[0].sources.items() if table == "data"} | sources,
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def relative(source: str | tuple[str, ...] | dict[str, Any]) -> Any:
    if isinstance(source, tuple):
        return list(map(relative, source))
    if isinstance(source, dict):
        return {role: relative(path) for role, path in source.items()}
    absolute = PurePosixPath(source).is_absolute() or PureWindowsPath(source).anchor
    return PureWindowsPath(source).name if absolute else source


@cache
def library_versions() -> dict[str, str]:
    versions = {"signoff": signoff.__version__, "python": platform.python_version()}
    return versions | {name: version(name) for name in _LIBRARIES}


def provenance(config: Config, dataset: Dataset, other_files: tuple[SourceFile, ...]) -> Provenance:
    return Provenance(
        sources=_paths(config),
        files=(*dataset.files, *other_files),
        records=tuple(split.records for split in dataset.splits),
        notes=dataset.notes,
        score_type=dataset.score_type,
        versions=library_versions(),
    )


def configuration_toml(settings: Config, sources: dict[str, Any]) -> str:
    """Return the configuration as it was understood, in a form that can be run again."""
    import tomli_w

    fields = settings.model_dump(exclude_defaults=True, exclude_none=True)
    fields["bounds"] = settings.bounds.model_dump(include={"confidence", "sides", "search"}) | fields.get(
        "bounds", {}
    )
    for table, key in settings.implied_keys:
        fields.get(table, {}).pop(key, None)
    merged = {table: fields.get(table) for table in Config.model_fields}
    for keys, own in (
        (merged, sources),
        *zip(fields.get("target", ()), sources.get("target", ()), strict=False),
    ):
        keys |= {table: paths | (keys.get(table) or {}) for table, paths in own.items() if table != "target"}
    return tomli_w.dumps({table: keys for table, keys in merged.items() if keys}, indent=2)

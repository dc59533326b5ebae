"""Where the commands look, and write, unless they are told."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.errors import OutputError
from signoff.report.text import version_folder

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Config, Model

CONFIG = Path("signoff.toml")


def default_folder(model: "Model", draft: bool = False) -> Path:
    folder = "reports" / version_folder(model.name, model.version)
    return folder.with_name(f"{folder.name}-draft") if draft else folder


def check_folder(model: "Model") -> Path:
    return "checks" / version_folder(model.name, model.version)


def folder_to_write(config: Path, settings: "Config", out: Path | None, draft: bool) -> Path:
    out, frozen = out or _own_folder(config, settings, draft), _frozen_policy(config, settings)
    if frozen and _comes_from(frozen, out):
        raise OutputError(f"{out} holds the report that the policy comes from. Give this one its own --out.")
    return out


def report_folder(path: Path) -> Path:
    from signoff.inputs.config.file import read_config

    return _own_folder(path, read_config(path), draft=False) if path.suffix == ".toml" else path


def _own_folder(config: Path, settings: "Config", draft: bool) -> Path:
    """Return the report's default folder.

    A report on a frozen policy goes beside its version's sign-off, if that is there.
    """
    from signoff.report.record.folder import finish_interrupted
    from signoff.report.record.manifest import RESULT

    folder, frozen = default_folder(settings.model, draft), _frozen_policy(config, settings)
    if frozen is None or draft:
        return folder
    finish_interrupted(folder)
    with suppress(OSError, ValueError, LookupError, TypeError):
        if _comes_from(frozen, folder) or json.loads((folder / RESULT).read_bytes())["drift"] is None:
            return folder.with_name(f"{folder.name}-check")
    return folder


def _frozen_policy(config: Path, settings: "Config") -> Path | None:
    return config.parent / settings.policy.frozen if settings.policy and settings.policy.frozen else None


def _comes_from(policy: Path, folder: Path) -> bool:
    """Say whether the folder holds the policy's report, or the report of which the archive has that copy."""
    from signoff.report.record.manifest import RESULT

    with suppress(OSError, ValueError, LookupError, TypeError):
        if policy.resolve().parent == folder.resolve():
            return True
        digest = json.loads((folder / RESULT).read_bytes())["digest"]
        frozen_there = json.loads(policy.read_bytes())["freeze"]["result_digest"] == digest
        return bool(frozen_there or json.loads(policy.with_name(RESULT).read_bytes())["digest"] == digest)
    return False

"""Where the commands look, and write, unless they are told."""

from pathlib import Path
from typing import TYPE_CHECKING

from signoff.errors import OutputError
from signoff.report.text import folder_name

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Model

CONFIG = Path("signoff.toml")


def default_folder(model: "Model", draft: bool = False) -> Path:
    return Path("reports", folder_name(model.name), folder_name(model.version) + ("-draft" if draft else ""))


def folder_to_write(config: Path, out: Path | None, draft: bool) -> Path:
    from signoff.inputs.config.file import read_config

    settings = read_config(config)
    out, policy = out or default_folder(settings.model, draft), settings.policy
    if policy and policy.frozen and (config.parent / policy.frozen).resolve().parent == out.resolve():
        raise OutputError(f"{out} holds the report that the policy comes from. Give this one its own --out.")
    return out


def report_folder(path: Path) -> Path:
    from signoff.inputs.config.file import read_config

    return default_folder(read_config(path).model) if path.suffix == ".toml" else path

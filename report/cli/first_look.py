"""`signoff report DATA`: a report straight from a file of scores, with options for a configuration."""

import re
import shlex
from pathlib import Path
from typing import Any

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.report.cli.init import parsing
from signoff.report.cli.init.glance import default_name, preview_of
from signoff.report.cli.init.toml_text import as_config


def is_configuration(path: Path) -> bool:
    """Say whether a file is a configuration: it is named as TOML, is a pipe, or has a [model] table."""
    if path.suffix.lower() == ".toml" or path.is_fifo():
        return True
    try:
        with path.open("rb") as file:
            return bool(
                re.search(rb"(?m)^(\xef\xbb\xbf)?\s*(\[\s*model\s*\]|model(\.\w+)?\s*=)", file.read(2**16))
            )
    except (OSError, ValueError):
        return False


def configured(data: Path, options: dict[str, Any]) -> Config:
    """Build a configuration from the options.

    Its default version keeps this report out of the folder of one that is signed.
    """
    answers = {"name": default_name(data), "model_version": "unversioned", "gate": []} | options
    task = answers["task"] = parsing.implied_task(options) or "binary"
    parsers: dict[str, parsing.Parse] = {
        **parsing.UNASKED,
        "gate": lambda given: parsing.gates(",".join(given), task),
        **dict.fromkeys(("false_positive", "false_negative", "error", "abstain"), parsing.cost),
        "test": str,
        "test_share": parsing.share,
        "prevalence": parsing.prevalence,
        **dict.fromkeys(("weight", "cluster"), lambda name: name.lower() not in ("none", "false") and name),
        "probabilities": lambda given: parsing.class_columns(
            given, lambda: [column.name for column in preview_of(data, options).columns]
        ),
    }
    for key in filter(options.__contains__, parsers):
        try:
            answers[key] = parsers[key](options[key])
        except ValueError as error:
            raise ConfigError(f"--{key.replace('_', '-')}: {error}") from None
    answers["validation" if "test" in options else "file"] = str(data)
    return as_config(answers)


def way_on(data: Path, options: dict[str, Any], ledger: Path | None, *, draft: bool) -> str:
    words = ["signoff", "init", str(data)]
    for key, value in options.items():
        option = f"--{key.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(option if value else f"--no-{key}")
        else:
            words += [
                word
                for each in (value if isinstance(value, list) else [value])
                for word in (option, str(each))
            ]
    if draft:
        return f"To keep these settings in a file, run `{shlex.join(words)}`."
    if ledger:
        return f"{ledger} records this run. To keep these settings in a file, run `{shlex.join(words)}`."
    return (
        f"No ledger records this run. For a sign-off, run `{shlex.join(words)}`, and then `signoff report`. "
        "Costs or gates chosen after seeing these results need test rows that were not in this report."
    )

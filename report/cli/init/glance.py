"""What a data file suggests before there is a configuration: its columns, and the model's name."""

from pathlib import Path
from typing import Any

from signoff.inputs.config.file import check_config
from signoff.inputs.preview import Preview, preview
from signoff.inputs.rows.divide import SPLITS


def preview_of(data: Path, options: dict[str, Any]) -> Preview:
    reading = {key: options[key] for key in ("encoding", "sheet", "header") if key in options}
    settings = check_config({"model": {"name": "-", "version": "-"}, "data": reading}, "options").data
    roles = ("score", "label", "correct", "prediction", "id", "cluster", "split", "weight", "amount")
    known = [options[key] for key in (*roles, "baseline") if key in options] + options.get("groups", [])
    known += [pair.partition("=")[2] for pair in options.get("probabilities", ()) if "=" in pair]
    return preview(str(data), settings, known)


def default_name(data: Path) -> str:
    stem = data.name.partition(".")[0].strip("*?-_ ")
    return (data.resolve().parent.name if stem.lower() in SPLITS else stem)[:120] or "model"

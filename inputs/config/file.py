"""Reads a configuration, and reports all of its faults in one message."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from signoff.errors import ConfigError
from signoff.inputs.config import rules
from signoff.inputs.config.keys import Fault, KeyPath
from signoff.inputs.config.schema import Config, Costs
from signoff.inputs.messages import shown

_DATA_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".jsonl", ".npy", ".xlsx", ".arrow", ".feather")
_FORMS = {
    **dict.fromkeys(
        ("file", "validation", "test"), "a path, a list of paths, or { scores = ..., labels = ... }"
    ),
    **dict.fromkeys(
        Costs.model_fields.keys() - {"unit", "confusion"},
        "a number, such as 0.25, or { each = 5, per_amount = 1 }",
    ),
    "positive": "a class, or a list of classes",
    "prevalence": 'a share, such as 0.003, counts such as "26/3000", or "sample"',
    **dict.fromkeys(("recall", "specificity"), 'a share, such as 0.85, or counts such as "26/30"'),
    **dict.fromkeys(("score", "cluster", "weight"), "the name of a column, or false"),
    "drawn_by": '"label", or a list of the scores at which bands begin',
}
_PLAIN_CAUSES = {
    "string_type": "must be text, in quotes",
    "tuple_type": "must be a list, in square brackets",
    "dict_type": "must be a table of keys",
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
}
_PATTERNS = {"reuse_reason": "say why, in words", "sha256": "be 64 hexadecimal digits, in lower case"}


def read_config(path: Path) -> Config:
    if path.suffix.lower() in _DATA_SUFFIXES:
        raise ConfigError(f"{path}: this is data, not a configuration. `signoff init {path}` writes one.")
    try:
        text = path.read_text("utf-8-sig")
        return check_config(tomllib.loads(text, parse_float=Decimal), str(path), text)
    except FileNotFoundError:
        raise ConfigError(
            f"{path}: no such file. `signoff report DATA` needs none, and `signoff init DATA` writes one."
        ) from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Give the path of a TOML file.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: this is not UTF-8 text. Save the configuration as UTF-8.") from None
    except RecursionError:
        raise ConfigError(
            f"{path}: its values are nested too deeply. No key needs more than three levels."
        ) from None
    except ValueError as error:  # which includes a number with thousands of digits
        raise ConfigError(
            f"{path}: not valid TOML: {error!s:.120}. "
            "Text needs straight quotes, and numbers a decimal point."
        ) from None


def check_config(given: Mapping[str, Any] | Config, origin: str = "configuration", text: str = "") -> Config:
    faults: list[Fault] = []
    try:
        config: Config | None = Config.model_validate(given)
    except ValidationError as error:
        faults = _explained(error.errors())
        config = _without(given, [place for place, _ in faults])
    if config:
        # A key that was set aside above must not be reported again as missing.
        spoiled = {place[0] for place, _ in faults if place}
        faults += [fault for fault in rules.faults(config) if fault[0][0] not in spoiled]
    if config and not faults:
        return config
    lines = [f"{_locate(place, origin, text)}: {cause}" for place, cause in dict.fromkeys(faults)]
    raise ConfigError("\n".join(lines))


def _without(given: Mapping[str, Any] | Config, places: list[KeyPath]) -> Config | None:
    """Return the sound part of a configuration, so that its own faults can join the message."""
    if not isinstance(given, dict):
        return None
    rest = deepcopy(given) | {"model": {"name": "unnamed", "version": "0"}}
    for table, *keys in filter(None, places):
        if table in ("data", "costs") and keys and isinstance(rest[table], dict) and keys[0] != "task":
            rest[table].pop(str(keys[0]), None)
        elif table not in ("model", "data"):
            rest.pop(str(table), None)
    try:
        return Config.model_validate(rest)
    except ValidationError:
        return None


def _explained(errors: list[ErrorDetails]) -> list[Fault]:
    """Word pydantic's errors. Of a key's several forms, only the one that was meant is reported."""
    faults: dict[KeyPath, Fault] = {}
    for details in errors:
        place = details["loc"]
        if (key := _key_with_forms(place)) is None:
            faults[place] = _explain(place, details)
            continue
        within = place[len(key) + 1 :]  # after pydantic's name for the form
        is_table = bool(within) and isinstance(within[0], str)
        if is_table and len(within) > 1 and key[0] == "data":
            paths = (*key, within[0])
            faults[key] = faults[paths] = paths, "must be a path, or a list of paths"
        elif is_table:
            faults[key] = faults[place] = _explain((*key, *within), details)
        elif details["type"].startswith(("greater", "less", "decimal_max", "too_long")):
            faults[key] = _explain(key, details)
        else:
            faults.setdefault(key, (key, f"must be {_FORMS[str(key[-1])]}"))
    return list(faults.values())


def _key_with_forms(place: KeyPath) -> KeyPath | None:
    """Return the key that takes several forms, if the fault lies in one of them."""
    match place:
        case ["data" | "costs" | "review", key, _, *_] if key in _FORMS:
            return place[:2]
        case ["target", _, "positive", _, *_]:
            return place[:3]
        case ["target", _, "costs", key, _, *_] if key in _FORMS:
            return place[:4]
    return None


def _explain(place: KeyPath, details: ErrorDetails) -> Fault:
    kind, given = details["type"], details["input"]
    if kind == "extra_forbidden":
        return place, _unknown_key(place)
    if kind == "missing":
        return place, "is required" + (", with a name and a version" if place == ("model",) else "")
    if kind == "tuple_type" and len(place) == 1:
        return place, f"write it as [[{place[0]}]], with double brackets"
    if kind == "string_pattern_mismatch":
        return place, f"must {_PATTERNS[str(place[-1])]}"
    if kind == "model_type":
        return place, "must be a table of keys"
    if kind == "too_long":
        limit = details["ctx"]["max_length"]
        return place, f"has {len(given):,} entries, and the limit is {limit:,}; remove some"
    if kind == "string_too_long":
        limit = details["ctx"]["max_length"]
        return place, f"has {len(str(given)):,} characters, and the limit is {limit:,}; shorten it"
    if kind in ("too_short", "string_too_short"):
        least = details["ctx"]["min_length"]
        return place, "must not be empty" if least == 1 else f"needs at least {least} entries"
    cause = re.sub(r"^(Decimal input|Input|String|Tuple) should|^Value error, must", "must", details["msg"])
    if kind.startswith(("decimal_parsing", "decimal_type", "float_")):
        cause = "must be a number, such as 0.25"
    if kind == "literal_error":
        options = re.findall(r"'(\w+)'", details["ctx"]["expected"])
        cause += _suggestion(str(given), options)
    return place, f"{_as_written(given)} {_PLAIN_CAUSES.get(kind, cause)}"


def _as_written(value: object) -> str:
    """Show a value as a configuration has it, and not as Python does."""
    if isinstance(value, Mapping | list | tuple):
        return "this table" if isinstance(value, Mapping) else "this list"
    if isinstance(value, bool):
        return str(value).lower()
    return shown(value, 58) if isinstance(value, str) else f"{value!s:.60}"


def _keys(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _keys_under(annotation: Any) -> dict[str, Any]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _keys(annotation)
    return {key: inner for part in get_args(annotation) for key, inner in _keys_under(part).items()}


def _unknown_key(place: KeyPath) -> str:
    known = _keys(Config)
    homes = [table for table, annotation in known.items() if place[-1] in _keys_under(annotation)]
    for part in place[:-1]:
        known = _keys_under(known[part]) if isinstance(part, str) else known
    if homes:
        return f"unknown key here; [{homes[0]}] has one of that name"
    return "unknown key" + (_suggestion(str(place[-1]), list(known)) or f"; known keys: {', '.join(known)}")


def _suggestion(word: str, options: list[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), options, 1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _locate(place: KeyPath, origin: str, text: str) -> str:
    """Name the file, the key and, where that stands at the start of a line, the line."""
    name = ".".join(part for part in place if isinstance(part, str))
    lines: dict[KeyPath, int] = {}
    latest: dict[KeyPath, int] = {}
    table: KeyPath = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*(\[\[?)\s*([^\]\s]+)", line):
            *parents, last = header[2].split(".")
            table = ()
            for parent in parents:  # of a list of tables, the latest
                table = (*table, parent)
                table = (*table, latest[table]) if table in latest else table
            table = (*table, last)
            if header[1] == "[[":
                latest[table] = latest.get(table, -1) + 1
                table = (*table, latest[table])
            lines[table] = number
        elif key := re.match(r"""\s*["']?([^\s"'=#]+)["']?\s*=""", line):
            lines.setdefault((*table, key[1]), number)
    found = next((lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in lines), None)
    return (f"{origin}, line {found}" if found else origin) + (f": {name}" if name else "")

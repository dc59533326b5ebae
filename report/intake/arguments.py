"""Turns the arguments of a call in Python into a configuration and rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from pydantic import BaseModel

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.divide import SPLITS
from signoff.inputs.rows.matrix import class_columns
from signoff.inputs.rows.targets import target_columns, target_names, width
from signoff.report.intake.run import Configured, with_defaults

_PLACES = {  # the table that each keyword gives, or its key in one
    "gates": ("gate", None),
    "costs": ("costs", None),
    "threshold": ("policy", "threshold"),
    "positive": ("data", "positive"),
}


@dataclass(frozen=True)
class _Arrays:
    """Scores and labels whose columns have no names yet."""

    scores: Any
    labels: Any


def rows_given(data: Any, *, scores: Any, labels: Any, validation: Any, test: Any) -> Any:
    """Return the rows, in whichever one of the three ways they were given."""
    splits = {name: rows for name, rows in zip(SPLITS, (validation, test), strict=True) if rows is not None}
    has_arrays = scores is not None or labels is not None
    if has_arrays and (data is not None or scores is None or labels is None):
        raise ConfigError("Give either data, or both scores= and labels=.")
    if splits and (has_arrays or data is not None):
        raise ConfigError("validation= and test= give all the rows. Leave out data, scores= and labels=.")
    return _Arrays(scores, labels) if has_arrays else splits or data


def configured(
    config: Any,
    rows: Any,
    *,
    gates: Any = None,
    costs: Any = None,
    threshold: Any = None,
    positive: Any = None,
) -> tuple[Configured, Any]:
    """Return the configuration with the keywords in it, and the rows with a name for each column."""
    is_split = isinstance(rows, Mapping) and bool(rows) and set(rows) <= set(SPLITS)
    parts = {name: _marked(part) for name, part in (rows if is_split else {"data": rows}).items()}
    arrays = next((part for part in parts.values() if isinstance(part, _Arrays)), None)
    gates = [gates] if isinstance(gates, str | Mapping) else gates
    keywords = {"gates": gates, "costs": costs, "threshold": threshold, "positive": positive}
    keywords = {keyword: value for keyword, value in keywords.items() if value is not None}
    given = with_defaults(config, from_arrays=arrays is not None)
    if isinstance(given, dict):
        fields = _with_keywords(given, keywords)
        found = Configured.of(_described(fields, arrays) if arrays else fields)
    else:
        found = Configured.of(given)
        if keywords:
            stated = {key: getattr(found.settings, key) for key in found.settings.model_fields_set}
            found = replace(found, settings=check_config(_with_keywords(stated, keywords)))
    named = {
        name: _columns(found.settings, part) if isinstance(part, _Arrays) else part
        for name, part in parts.items()
    }
    return found, named if is_split else named["data"]


def _marked(rows: Any) -> Any:
    """Recognise a tuple of scores and labels. A tuple of two paths, or of two records, is no such pair."""
    is_two = isinstance(rows, tuple) and len(rows) == 2
    if is_two and not any(isinstance(each, str | PathLike | Mapping) for each in rows):
        return _Arrays(*rows)
    return rows


def _with_keywords(fields: dict[str, Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Add each keyword. None may replace what is stated, or a gate could vanish from a sign-off unnoticed."""
    fields = dict(fields)
    for keyword, value in keywords.items():
        table, key = _PLACES[keyword]
        stated = fields.get(table)
        if key:
            own = stated.model_dump(exclude_unset=True) if isinstance(stated, BaseModel) else stated or {}
            if not isinstance(own, Mapping):
                raise ConfigError(f"`{table}` in the configuration must be a table of keys.")
            stated, value = own.get(key) is not None, {**own, key: value}
        if stated:
            raise ConfigError(
                f"The configuration has `{key or table}` already. Leave that out, or {keyword}=."
            )
        fields[table] = value
    return fields


def _described(fields: dict[str, Any], arrays: _Arrays) -> dict[str, Any]:
    """Add the targets or the classes that the shape of the arrays implies."""
    data = fields.get("data")
    if data is None and width(arrays.scores) > 2 and width(arrays.labels) < 2:
        data = {"task": "multiclass"}  # which is all that three or more columns for one label can be
    if names := target_names(arrays.scores, arrays.labels):
        targets = fields.get("target") or [{"name": name} for name in names]
        return dict(with_defaults(fields | {"target": targets}, from_arrays=True))
    if isinstance(data, Mapping) and data.get("task") == "multiclass":
        return fields | {"data": {**data, **class_columns(data, arrays.scores, arrays.labels)[0]}}
    return fields


def _columns(settings: Config, arrays: _Arrays) -> dict[str, Any]:
    data = settings.data
    if settings.target:
        return target_columns(settings, arrays.scores, arrays.labels)
    scores = {data.score or str(data.action): arrays.scores}
    if data.task == "multiclass":
        scores = class_columns(dict(data), arrays.scores, arrays.labels)[1]
    return scores | {data.label_column: arrays.labels}

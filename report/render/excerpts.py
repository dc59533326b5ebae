"""What the appendices have room for: part of the threshold table, and of the configuration."""

import json
import tomllib
from dataclasses import dataclass
from typing import Any

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.metrics.core.cases import Ints
from signoff.metrics.core.counts import CountTable
from signoff.report.record import thresholds
from signoff.report.render import numbers
from signoff.report.study.judgement import Findings
from signoff.report.study.provenance import configuration_toml
from signoff.report.study.record import Record

# A table is listed whole up to so many candidates. On screen that is for a reader who has no scripts.
_LISTED_WHOLE = {"paper": 24, "screen": 200}
_MOST_TABLES = 30  # of the configuration


@dataclass(frozen=True)
class TableExcerpt:
    candidates: int
    rows: list[dict[str, Any]]
    is_attached: bool


@dataclass(frozen=True)
class ConfigurationExcerpt:
    tables: list[tuple[str, str]]  # the name of each, and its keys on one line
    left_out: int


def of_thresholds(f: Findings, table: CountTable, medium: str) -> TableExcerpt:
    """Return the rows to list. The policy's own rows have its thresholds, and the others the shortest."""
    candidates = len(table) + 1
    edges = {table.cut(edge): edge for edge in reversed(f.policy.edges)} if f.policy else {}
    shown = np.arange(candidates) if candidates <= _LISTED_WHOLE[medium] else _telling(table, list(edges))
    rows = thresholds.frame(table, f.prices, shown).collect().to_dicts()
    for cut, row in zip(shown.tolist(), rows, strict=True):
        row["is_edge"] = cut in edges
        if not f.settings.data.resolution:  # on a grid, no other number is known to pick the same rows
            row["threshold"] = edges[cut] if cut in edges else shortest(table, cut)
    return TableExcerpt(candidates, rows, thresholds.is_attached(table))


def shortest(table: CountTable, cut: int) -> float | None:
    """Return a candidate's score with as few digits as still pick the same rows.

    >>> shortest(CountTable.of(np.array([0.91, 0.19126761, 0.18333]), np.array([True, True, False])), 2)
    0.19
    """
    score = table.threshold(cut)
    if score is None or not np.isfinite(score):
        return score
    outward: numbers.Rounding = "lower" if table.direction == "higher" else "upper"
    return numbers.shortest(score, outward, lambda rounded: table.cut(rounded) == cut)


def shaded(f: Findings, table: CountTable) -> list[tuple[float | None, float | None]]:
    """Return each edge of the policy, with the candidate of this table that decides alike."""
    edges = dict.fromkeys(f.policy.edges if f.policy else ())
    return [(edge, table.threshold(table.cut(edge))) for edge in edges]


def _telling(table: CountTable, cuts: list[int]) -> Ints:
    running = table.tp if table.positives else table.fp
    picks = [
        np.array([0, len(table)]),
        *(np.arange(cut - 2, cut + 3) for cut in cuts),
        table.hull[np.linspace(0, len(table.hull) - 1, 7).astype(np.int64)],
        np.searchsorted(running, np.ceil(np.linspace(0, running[-1], 11)).astype(np.int64)),
    ]
    return np.unique(np.clip(np.concatenate(picks), 0, len(table)))


def of_configuration(record: Record) -> ConfigurationExcerpt:
    """Return the configuration with a line for each table, but for the organisation's own sections."""
    settings = record.settings.model_copy(
        update={"report": record.settings.report.model_copy(update={"section": ()})}
    )
    stated = tomllib.loads(configuration_toml(settings, record.provenance.sources))
    every = [
        (name, ", ".join(f"{key} = {_as_typed(value)}" for key, value in keys.items()))
        for name in Config.model_fields
        if (tables := stated.get(name))
        for keys in (tables if isinstance(tables, list) else [tables])
    ]
    return ConfigurationExcerpt(every[:_MOST_TABLES], len(every[_MOST_TABLES:]))


def _as_typed(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)

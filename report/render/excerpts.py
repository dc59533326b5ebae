"""What the appendices have room for: part of the threshold table, and of the configuration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Ints
from signoff.metrics.core.counts import CountTable
from signoff.report.record import thresholds
from signoff.report.study.judgement import Findings
from signoff.report.study.provenance import configuration_toml
from signoff.report.study.record import Record
from signoff.report.text import visible

PRINTED_WHOLE = 200  # candidates
_MOST_LINES = 120


@dataclass(frozen=True)
class TableExcerpt:
    candidates: int
    rows: list[dict[str, Any]]
    is_attached: bool


@dataclass(frozen=True)
class ConfigurationExcerpt:
    left: str
    right: str
    left_out: int  # lines


def of_thresholds(f: Findings, table: CountTable) -> TableExcerpt:
    candidates, cuts = len(table) + 1, f.policy.edge_cuts(table) if f.policy else []
    shown = np.arange(candidates) if candidates <= PRINTED_WHOLE else _telling(table, cuts)
    frame = thresholds.frame(table, f.prices, shown).collect().with_columns(is_edge=np.isin(shown, cuts))
    return TableExcerpt(candidates, frame.to_dicts(), thresholds.is_attached(table))


def shaded(f: Findings, table: CountTable) -> list[tuple[float | None, float | None]]:
    """Each edge of the policy, with the candidate of this table that decides alike."""
    edges = dict.fromkeys(f.policy.edges if f.policy else ())
    return [(edge, table.threshold(table.cut(edge))) for edge in edges]


def _telling(table: CountTable, cuts: list[int]) -> Ints:
    running = table.tp if table.positives else table.fp
    picks = [
        np.array([0, len(table)]),
        *(np.arange(cut - 3, cut + 4) for cut in cuts),
        table.hull[np.linspace(0, len(table.hull) - 1, 12).astype(np.int64)],
        np.searchsorted(running, np.ceil(np.linspace(0, running[-1], 11)).astype(np.int64)),
    ]
    return np.unique(np.clip(np.concatenate(picks), 0, len(table)))


def of_configuration(record: Record) -> ConfigurationExcerpt:
    """In two columns, divided before a table's name. The organisation's sections are printed already."""
    settings = record.settings.model_copy(
        update={"report": record.settings.report.model_copy(update={"section": ()})}
    )
    every = [
        visible(line) for line in configuration_toml(settings, record.provenance.sources).splitlines() if line
    ]
    lines = every[:_MOST_LINES]
    half = next((at for at in range(len(lines) // 2, len(lines)) if lines[at].startswith("[")), len(lines))
    return ConfigurationExcerpt("\n".join(lines[:half]), "\n".join(lines[half:]), len(every) - len(lines))

"""Compares several columns of scores, by drafting a policy for each on the validation rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.rows.load import has_test_rows
from signoff.report.intake.run import Configured
from signoff.report.render.messages import Messages
from signoff.report.render.view import TableView
from signoff.report.running import signing_off
from signoff.report.study.record import Record


def drafts(
    columns: Sequence[str],
    configured: Configured,
    data: Any,
    ledger: Path | None,
    progress: Callable[[str], None],
) -> dict[str, Record]:
    """Return the draft of each column, cheapest first."""
    settings = configured.settings
    if isinstance(columns, str) or len(set(columns)) < 2:
        raise ConfigError("A comparison needs at least two candidates, each the name of a column of scores.")
    if settings.target or settings.sample or settings.data.probabilities or not settings.has_threshold:
        raise ConfigError(
            "A candidate is one column of scores, so it cannot go with targets, probabilities, a pool or "
            "classes that are always answered. Run a draft for each model instead."
        )
    if not has_test_rows(settings, data):
        raise ConfigError(
            "Rows that pick the best of several models cannot also judge it. Keep some for the test: "
            "set `test`, `split` or `test_share` in [data]."
        )
    found = {}
    for column in dict.fromkeys(columns):
        progress(f"Candidate: {column}")
        own = replace(configured, settings=check_config(settings.with_data(score=column)))
        with signing_off(own, data, draft=True, ledger=ledger) as contents:
            found[column] = contents.record
    costs = {column: _figures(draft)["cost"] for column, draft in found.items()}
    return dict(sorted(found.items(), key=lambda item: (costs[item[0]] is None, costs[item[0]])))


def _figures(record: Record) -> dict[str, float | None]:
    """Return one row of the table. A candidate that cannot meet the constraints has only its ranking."""
    draft = record.findings[0]
    settings, policy, outlook = draft.settings, draft.policy, draft.choice.outlook
    edges = () if settings.by else ("threshold", "abstain_from")[: settings.traits.edges]
    gated = [gate.measure for gate in settings.gates if not gate.is_free_of_policy]
    measures = dict.fromkeys(["cost", *(gated or settings.traits.key_measures)])
    return {
        "rows": draft.counts.rows,
        **{edge: getattr(policy, edge, None) for edge in edges},
        **{name: draft.measures[name].value if name in draft.measures else None for name in measures},
        "roc_auc": draft.ranking.roc_auc.value,
        "average_precision": draft.ranking.average_precision.value,
        **({"chance": outlook.chance if outlook else None} if settings.gates else {}),
    }


def as_frame(found: Mapping[str, Record]) -> pl.DataFrame:
    rows = [{"candidate": column} | _figures(draft) for column, draft in found.items()]
    types = dict.fromkeys(rows[0], pl.Float64) | {"candidate": pl.String, "rows": pl.Int64}
    return pl.DataFrame(rows, types)


def in_brief(found: Mapping[str, Record]) -> tuple[TableView, str]:
    """Return the table that the command prints, and the note below it."""
    first = next(iter(found.values()))
    words = Messages(first, first.findings[0]).module(
        "documents/candidates.j2", rows=as_frame(found).to_dicts()
    )
    return words.table, words.note()

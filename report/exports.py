"""A result's figures as other tools take them: frames, and a flat dict of floats."""

import math

import polars as pl

from signoff.metrics.core.estimate import Estimate
from signoff.report.study.findings import Findings


def frames(f: Findings) -> dict[str, pl.DataFrame]:
    """`holds` says whether anything may be claimed from a row's bounds."""
    parts = {(None, None): f.measures} | {
        (column, value): part.measures
        for column, values in f.groups.items()
        for value, part in values.items()
    }
    measured = pl.DataFrame(
        [
            (*place, name, e.k, e.n, e.value, e.lower, e.upper, e.holds)
            for place, of in parts.items()
            for name, e in of.items()
        ],
        dict.fromkeys(("column", "group", "measure"), pl.String)
        | dict.fromkeys(("k", "n"), pl.Int64)
        | dict.fromkeys(("value", "lower", "upper"), pl.Float64)
        | {"holds": pl.Boolean},
        orient="row",
    )
    gates = pl.DataFrame(
        [
            (
                *(g.measure, g.group, g.limit.side, g.result, g.limit.value, g.estimate.value, g.bound),
                *(g.limit.by, g.estimate.holds, g.limit.by_amount, g.limit.against, g.limit.between),
            )
            for g in f.gates
        ],
        dict.fromkeys(("measure", "group", "side", "result"), pl.String)
        | dict.fromkeys(("limit", "value", "bound"), pl.Float64)
        | {"column": pl.String, "holds": pl.Boolean, "by_amount": pl.Boolean}
        | dict.fromkeys(("against", "between"), pl.String),
        orient="row",
    )
    overall = pl.col("column").is_null()
    return {
        "measures": measured.filter(overall).drop("column", "group"),
        "gates": gates,
        "groups": measured.filter(~overall),
    }


def flat(f: Findings) -> dict[str, float]:
    """What is undefined or infinite is left out, and so is a bound that does not hold."""
    estimates: dict[str, Estimate] = {
        name: estimate for name, estimate in f.measures.items() if name != "cost" or f.conclusions.cost_shows
    }
    estimates |= {"average_precision": f.ranking.average_precision, "roc_auc": f.ranking.roc_auc}
    found: dict[str, float | None] = {
        "passed": None if f.verdict is None else f.verdict == "pass",
        "rows": f.counts.rows,
        "positives": f.counts.positives,
        "threshold": f.policy.threshold if f.policy else None,
        "abstain_from": f.policy.abstain_from if f.policy else None,
    }
    for name, estimate in estimates.items():
        found[name] = estimate.value
        if estimate.holds and estimate.value is not None:
            found |= {f"{name}_lower": estimate.lower, f"{name}_upper": estimate.upper}
    return {name: float(value) for name, value in found.items() if value is not None and math.isfinite(value)}

"""A record's figures as other tools take them: frames, a flat dict of floats, and charts."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl
import polars.selectors as cs

from signoff.metrics.core.estimate import Estimate
from signoff.report.record import thresholds
from signoff.report.render.charts import figures, trends
from signoff.report.render.charts.chart import Chart
from signoff.report.render.messages import Messages
from signoff.report.study.course import whole_course
from signoff.report.study.judgement import Findings, Judgement, Period, Watch
from signoff.report.study.record import Record
from signoff.report.study.withholding import as_shown, known_measures
from signoff.report.writer import Contents

_MEASURES = (
    dict.fromkeys(("column", "group", "measure"), pl.String)
    | dict.fromkeys(("k", "n"), pl.Int64)
    | dict.fromkeys(("value", "lower", "upper"), pl.Float64)
    | {"holds": pl.Boolean}
)
_GATES = (
    dict.fromkeys(("measure", "group", "side", "result"), pl.String)
    | dict.fromkeys(("limit", "value", "bound"), pl.Float64)
    | {"column": pl.String, "holds": pl.Boolean, "by_amount": pl.Boolean}
    | dict.fromkeys(("against", "between"), pl.String)
    | {"ratio": pl.Boolean}
)


def frames(contents: Contents) -> dict[str, pl.DataFrame]:
    """Return the frames of every judgement, one below the other."""
    stacks: dict[str, list[pl.DataFrame]] = {}
    for part, recorded in contents.record.judgements:
        judgement = as_shown(recorded) if isinstance(recorded, Findings) else recorded
        place = {"target": part.target, "period": judgement.period if isinstance(judgement, Period) else None}
        keys = [pl.lit(value).alias(key) for key, value in place.items() if value is not None]
        for name, frame in _frames(contents, judgement).items():
            stacks.setdefault(name, []).append(
                frame.with_columns(keys).select(*keys, *frame.columns) if keys else frame
            )
    return {name: pl.concat(stack, how="diagonal_relaxed") for name, stack in stacks.items()}


def _frames(contents: Contents, judgement: Judgement) -> dict[str, pl.DataFrame]:
    """Return a judgement's tables, by name.

    In each frame, `holds` says whether anything may be claimed from a row's bounds.
    """
    gates = [
        (
            *(g.measure, g.group, g.limit.side, g.result, g.limit.value, g.estimate.value, g.bound),
            *(g.limit.by, g.estimate.holds, g.limit.by_amount, g.limit.against, g.limit.between),
            g.limit.ratio,
        )
        for g in judgement.gates
    ]
    found = {
        "measures": _measured({(None, None): judgement.measures}).drop("column", "group"),
        "gates": pl.DataFrame(gates, _GATES, orient="row"),
    }
    if isinstance(judgement, Period):
        counted = {"status": judgement.status, "rows": judgement.rows, "labelled": judgement.labelled}
        return {"periods": pl.DataFrame([counted])} | found
    assert isinstance(judgement, Findings)
    tables = thresholds.by_stem(contents.tables_of(judgement))
    groups = {
        (by, value): part.measures for by, parts in judgement.groups.items() for value, part in parts.items()
    }
    unknown = judgement.unknown | ({"total_cost"} if not judgement.can_tell_cost else set())
    by_threshold = {
        stem: thresholds.frame(table, judgement.prices)
        .with_columns(pl.when(False).then(cs.by_name(unknown, require_all=False)).name.keep())
        .collect()
        for stem, table in tables.items()
    }
    return by_threshold | found | {"groups": _measured(groups)}


def _measured(parts: Mapping[Any, Mapping[str, Estimate]]) -> pl.DataFrame:
    rows = [
        (*place, name, e.k, e.n, e.value, e.lower, e.upper, e.holds)
        for place, measures in parts.items()
        for name, e in measures.items()
    ]
    return pl.DataFrame(rows, _MEASURES, orient="row")


def flat(record: Record) -> dict[str, float]:
    """Return every figure that is defined and finite, with only the bounds that hold."""
    found = _outcome(record.verdict, "pass") if record.findings else _outcome(record.status, "holds")
    for part in record.parts:
        found |= {_named(part, key): value for key, value in _figures(part).items()}
    if record.joint:
        joint = known_measures(record.joint.measures, record.joint.unknown)
        found |= {f"joint/{key}": value for key, value in _estimated(joint).items()}
    return {name: float(value) for name, value in found.items() if value is not None and math.isfinite(value)}


def _outcome(outcome: str | None, good: str) -> dict[str, float | None]:
    return {"passed": None if outcome is None else outcome == good}


def _figures(part: Findings | Watch) -> dict[str, float | None]:
    if isinstance(part, Findings):
        part = as_shown(part)
        found = _outcome(part.verdict, "pass") | {
            "rows": part.counts.rows,
            "positives": part.counts.positives,
        }
        estimates = dict(part.measures)
        if part.settings.has_threshold:
            estimates |= {
                "average_precision": part.ranking.average_precision,
                "roc_auc": part.ranking.roc_auc,
            }
        found |= vars(part.averages) if part.averages else {}
    else:
        period = part.periods[-1 if part.course.latest is None else part.course.latest]
        found = _outcome(part.status, "holds") | {
            "breached": whole_course(part).broke is not None,
            "rows": period.rows,
        }
        estimates = period.measures
    if part.policy:
        found |= {"threshold": part.policy.threshold, "abstain_from": part.policy.abstain_from}
    return found | _estimated(estimates)


def _estimated(estimates: Mapping[str, Estimate]) -> dict[str, float | None]:
    found: dict[str, float | None] = {}
    for name, estimate in estimates.items():
        found[name] = estimate.value
        if estimate.holds and estimate.n:
            found |= {f"{name}_lower": estimate.lower, f"{name}_upper": estimate.upper}
    return found


def charts(contents: Contents) -> dict[str, Chart]:
    """Return every target's charts by name."""
    found: dict[str, Chart] = {}
    for part in contents.record.parts:
        if isinstance(part, Findings):
            own = figures.exported(as_shown(part), contents.tables_of(part))
        else:
            names = Messages(contents.record, part).names
            own = trends.by_name(part, names["periods"], names["words"])
        found |= {_named(part, name): chart for name, chart in own.items()}
    return found


def _named(part: Findings | Watch, key: str) -> str:
    return key if part.target is None else f"{part.target}/{key}"

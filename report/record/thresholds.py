"""The threshold table as a file."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from signoff.errors import StoredError
from signoff.metrics.bounds.outcome import Counts
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import RATES
from signoff.metrics.core.pricing import Pricing
from signoff.metrics.core.scale import Scale
from signoff.report.record.manifest import RESULT, of_target
from signoff.report.record.schema.record import Findings

JUDGED, VALIDATION = "thresholds", "thresholds-validation"
CSV_UP_TO = 1_000_000  # candidates
ATTACHED_UP_TO = 100_000
_ROWS_AT_ONCE = 2**19  # of a table that is compared, which may fill much of the memory
_RUNNING = ("tp", "fp")
_WEIGHTS, _AMOUNTS = "service_", "amount_"
_COUNTS = {"threshold": pl.Float64, "tp": pl.Int64, "fp": pl.Int64, "fn": pl.Int64, "tn": pl.Int64}


@dataclass(frozen=True)
class Tables:
    """One target's count tables, which are stored beside result.json. With one split they are one object."""

    choosing: CountTable
    judged: CountTable


def suffix_for(tables: Iterable[CountTable]) -> str:
    """Return the type of file for these tables, of which each target has one."""
    return "csv" if sum(len(table) for table in tables) < CSV_UP_TO else "parquet"


def possible_names(stem: str, target: str | None) -> list[str]:
    return [of_target(f"{stem}.{suffix}", target) for suffix in ("csv", "parquet")]


def stored_name(files: Container[str], stem: str, target: str | None) -> str | None:
    return next((name for name in possible_names(stem, target) if name in files), None)


def bulk(table: CountTable) -> int:
    """Return a table's size, as so many candidates of plain counts."""
    return len(table) * (1 + 2 * len(_sums(table)))


def is_attached(table: CountTable) -> bool:
    return bulk(table) < ATTACHED_UP_TO


def by_stem(tables: Tables) -> dict[str, CountTable]:
    """Return the tables that are stored. Rows with no scores have none."""
    both = {JUDGED: tables.judged} | (
        {} if tables.choosing is tables.judged else {VALIDATION: tables.choosing}
    )
    return {stem: table for stem, table in both.items() if len(table)}


def stems(findings: Findings) -> list[str]:
    """Return the stems of the stored tables. Rows with no scores have none."""
    counts = {JUDGED: findings.counts} | (
        {VALIDATION: findings.choice.counts} if findings.basis.test_rows else {}
    )
    return [stem for stem, own in counts.items() if own.distinct_scores]


def frame(table: CountTable, prices: Prices, candidates: Any = slice(None)) -> pl.LazyFrame:
    """Return a frame with one row for each candidate, flag-nothing first. An undefined rate is null.

    The counts are of rows. All else is in service, and a sum is for as many cases there as there are rows.
    """
    scores = pl.concat([pl.Series([None], dtype=pl.Float64), pl.Series(table.scores)], rechunk=False)
    pricing, sums = Pricing(prices, table), {"": table} | _sums(table)
    given = {
        "threshold": scores[candidates],
        "total_cost": pricing.single_costs(candidates),
        **{prefix + name: getattr(of, name)[candidates] for prefix, of in sums.items() for name in _RUNNING},
    }

    def cells(prefix: str) -> tuple[pl.Expr, ...]:
        tp, fp = (pl.col(prefix + name) for name in _RUNNING)
        rest, nothing = (sums[prefix].positives - tp, sums[prefix].negatives - fp), (0 * tp, 0 * tp)
        return (tp, fp, *rest, *nothing) if prices.kind == "selective" else (tp, fp, *nothing, *rest)

    def rate(name: MeasureName) -> pl.Expr:
        in_service = cells("" if table.weights is None else _WEIGHTS)
        k, n = (
            pl.sum_horizontal(in_service[cell] for cell in part)
            for part in (RATES[name].events, RATES[name].among)
        )
        return (k / n).fill_nan(None)

    tp, fp = map(pl.col, _RUNNING)
    columns = {"precision": rate("precision"), "recall": rate("recall")}
    if prices.kind == "selective":
        columns |= {"accepted": tp + fp, "errors": fp, "coverage": rate("coverage"), "risk": rate("risk")}
    for prefix in _sums(table):
        unit = _unit(prefix, table.rows, table.scale)
        columns |= {prefix + name: pl.col(prefix + name) * unit for name in _RUNNING}
    missed = {"fn": table.positives - tp, "tn": table.negatives - fp}
    return pl.LazyFrame(given).select("threshold", tp, fp, **missed, total_cost="total_cost", **columns)


def _sums(table: CountTable) -> dict[str, CountTable]:
    return {
        prefix: of for prefix, of in ((_WEIGHTS, table.weights), (_AMOUNTS, table.amounts)) if of is not None
    }


def units(table: CountTable) -> dict[str, float]:
    """Return what each further sum is multiplied by in the file, by the prefix of its columns."""
    return {prefix: _unit(prefix, table.rows, table.scale) for prefix in _sums(table)}


def _unit(prefix: str, rows: int, scale: Scale | None) -> float:
    assert scale
    return float(Fraction(rows, scale.total) * (scale.amount_unit if prefix == _AMOUNTS else 1))


def _with_sums(table: CountTable, written: pl.DataFrame, counts: Counts) -> CountTable | None:
    """Add the weights and amounts that `frame` wrote to a table, or return None if they are not all there."""
    scale = counts.scale
    if scale is None:
        return table
    found: dict[str, CountTable] = {}
    for prefix, stated in ((_WEIGHTS, counts.share_in_service), (_AMOUNTS, scale.largest_amount)):
        if stated is None:
            continue
        sums = written.select(cs.by_name([prefix + name for name in _RUNNING], require_all=False))
        units = sums.select(
            (pl.all() / _unit(prefix, table.rows, scale)).round().cast(pl.Int64, strict=False)
        )
        if units.width < len(_RUNNING) or any(column.has_nulls() for column in units):
            return None
        tp, fp = (units[prefix + name].to_numpy() for name in _RUNNING)
        found[prefix] = replace(table, tp=tp, fp=fp)
    table = replace(table, weights=found.get(_WEIGHTS), amounts=found.get(_AMOUNTS), scale=scale)
    is_whole = table.in_service.rows == scale.total or table.rows < counts.rows  # some rows have no score
    return table if is_whole else None


def write(table: CountTable, prices: Prices, path: Path) -> None:
    with path.open("wb") as file:
        if path.suffix == ".csv":
            frame(table, prices).sink_csv(file)
        else:
            frame(table, prices).sink_parquet(file, compression="lz4", statistics=False, row_group_size=2**16)


def counts_csv(table: CountTable, prices: Prices) -> bytes:
    """Return as CSV only the columns that the rest follow from, which keeps an attachment small."""
    return (
        frame(table, prices)
        .select(*_COUNTS, cs.starts_with(_WEIGHTS, _AMOUNTS))
        .collect()
        .write_csv()
        .encode()
    )


def scan(name: str, content: bytes) -> pl.LazyFrame:
    """Scan a file that `write` made. Nothing in Parquet is read until it is `collected`."""
    if name.endswith(".parquet"):
        return pl.scan_parquet(content)
    texts = pl.scan_csv(content, infer_schema=False)
    return collected(texts.cast(pl.Float64).cast(_COUNTS), name).lazy()  # type: ignore[arg-type]


def collected(rows: pl.LazyFrame, name: str) -> pl.DataFrame:
    try:
        return rows.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise StoredError(
            f"{name}: not a threshold table as signoff writes it. Restore it from a copy."
        ) from None


def count_table(written: pl.LazyFrame, name: str, f: Findings, stem: str) -> CountTable:
    """Return the counts in a stored table. Refuse them unless the result holds their digest."""
    # The other columns follow from these, and in a large table would take most of the memory.
    found = collected(written.select(pl.col("^(threshold|.*[tf]p)$")), name)
    rows, counts = f.basis.test_rows or f.basis.choosing_rows, f.counts
    if stem == VALIDATION:
        rows, counts = f.basis.choosing_rows, f.choice.counts
    if {"threshold", "tp", "fp"} <= set(found.columns) and len(found) > 1:
        tp, fp = (found[column].fill_null(-1).to_numpy() for column in ("tp", "fp"))
        table = CountTable(found["threshold"][1:].to_numpy(), tp, fp, f.settings["data"]["direction"])
        whole = _with_sums(table, found, counts.to(Counts)) if table.digest == rows.counts else None
        if whole is not None:
            return whole
    raise StoredError(
        f"{name}: its counts are not those that {RESULT} was made from. Restore it from a copy."
    )


def read_tables(files: Mapping[str, bytes], f: Findings) -> Tables | None:
    """Return one target's stored tables, or None if the files lack one, as a large PDF does."""
    tables = dict.fromkeys((JUDGED, VALIDATION), CountTable.of(np.zeros(0), np.zeros(0, bool)))
    for stem in stems(f):
        if (name := stored_name(files, stem, f.target)) is None:
            return None
        tables[stem] = count_table(scan(name, files[name]), name, f, stem)
    return Tables(choosing=tables[VALIDATION if f.basis.test_rows else JUDGED], judged=tables[JUDGED])


def follows_from(written: pl.LazyFrame, name: str, table: CountTable, prices: Prices) -> bool:
    """Say whether every column of a stored table is what its counts give."""
    from polars.testing import assert_frame_equal

    for start in range(0, len(table) + 1, _ROWS_AT_ONCE):
        found = collected(written.slice(start, _ROWS_AT_ONCE), name)
        due = frame(table, prices, slice(start, start + _ROWS_AT_ONCE)).collect()
        columns = [column for column in found.columns if column in due.columns]
        try:
            assert_frame_equal(found[columns], due[columns], check_dtypes=False, rel_tol=1e-12, abs_tol=0)
        except AssertionError:
            return False
    return True

"""The threshold table as a file."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from signoff.errors import StoredError
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import RATES
from signoff.report.study.findings import Findings, Tables

JUDGED, VALIDATION = "thresholds", "thresholds-validation"
CSV_UP_TO = 1_000_000  # candidates
ATTACHED_UP_TO = 100_000
_COUNTS = {"threshold": pl.Float64, "tp": pl.Int64, "fp": pl.Int64, "fn": pl.Int64, "tn": pl.Int64}


def file_name(stem: str, table: CountTable) -> str:
    return f"{stem}.csv" if len(table) + 1 <= CSV_UP_TO else f"{stem}.parquet"


def by_stem(tables: Tables) -> dict[str, CountTable]:
    return {JUDGED: tables.judged} | (
        {} if tables.choosing is tables.judged else {VALIDATION: tables.choosing}
    )


def stems(findings: Findings) -> list[str]:
    return [JUDGED, VALIDATION] if findings.basis.test_rows else [JUDGED]


def file_names(findings: Findings) -> list[str]:
    """Every name that the tables of a result could have."""
    return [stem + suffix for stem in stems(findings) for suffix in (".csv", ".parquet")]


def frame(table: CountTable, prices: Prices, candidates: Any = slice(None)) -> pl.LazyFrame:
    """One row a candidate, flag-nothing first. An undefined rate is null."""
    scores = pl.concat([pl.Series([None], dtype=pl.Float64), pl.Series(table.scores)], rechunk=False)
    tp, fp = pl.col("tp"), pl.col("fp")

    fn, tn, nothing = table.positives - tp, table.negatives - fp, 0 * tp
    cells = (
        (tp, fp, fn, tn, nothing, nothing)
        if prices.kind == "selective"
        else (tp, fp, nothing, nothing, fn, tn)
    )

    def rate(name: MeasureName) -> pl.Expr:
        k, n = (
            pl.sum_horizontal(cells[cell] for cell in part)
            for part in (RATES[name].events, RATES[name].among)
        )
        return (k / n).fill_nan(None)

    columns = {"precision": rate("precision"), "recall": rate("recall")}
    if prices.kind == "selective":
        columns |= {"accepted": tp + fp, "errors": fp, "coverage": rate("coverage"), "risk": rate("risk")}
    return pl.LazyFrame(
        {
            "threshold": scores[candidates],
            "tp": table.tp[candidates],
            "fp": table.fp[candidates],
            "total_cost": prices.unscaled(prices.single_cut(table, candidates)),
        }
    ).select(
        "threshold",
        tp,
        fp,
        fn.alias("fn"),
        tn.alias("tn"),
        "total_cost",
        **columns,
    )


def write(table: CountTable, prices: Prices, path: Path) -> None:
    with path.open("wb") as file:
        if path.suffix == ".csv":
            frame(table, prices).sink_csv(file)
        else:
            frame(table, prices).sink_parquet(file, compression="lz4", statistics=False, row_group_size=2**17)


def counts_csv(table: CountTable, prices: Prices) -> bytes:
    """Only the counts, which keeps an attachment small."""
    return frame(table, prices).select(list(_COUNTS)).collect().write_csv().encode()


def read_frame(name: str, content: bytes) -> pl.DataFrame:
    try:
        if name.endswith(".parquet"):
            return pl.read_parquet(io.BytesIO(content))
        return pl.read_csv(io.BytesIO(content), infer_schema=False).cast(pl.Float64).cast(_COUNTS)  # type: ignore[arg-type]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise StoredError(
            f"{name}: not a threshold table as signoff writes it. Restore it from a copy."
        ) from None

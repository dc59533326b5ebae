"""Gathers one split's rows, and folds identical ones together when there are many."""

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.ids import IdProber
from signoff.metrics.core.cases import MAX_CASES, Floats, Mask
from signoff.metrics.core.probes import ScoreProber

MAX_ENTRIES = 50_000_000
RAW_ROWS = 20_000_000  # up to here, sorting rows is quicker than grouping them
FOLD_EVERY = 4_000_000
_SAMPLE = 2**16


def too_many_entries(name: str) -> DataError:
    return DataError(
        f"{name}: more than {MAX_ENTRIES:,} distinct combinations of score, label, cluster, groups, weight "
        "and amount. "
        "Set `resolution` in [data], such as 1e-6, or a coarser one, and in [baseline] too; "
        "or use fewer of those columns."
    )


class Tally:
    def __init__(self, name: str, keeps_ids: bool, on_grid: bool) -> None:
        self.name, self.keeps_ids = name, keeps_ids
        self.records = self.dropped = self.cases = 0
        self.ids: list[pl.Series] = []
        self._parts: list[pl.DataFrame] = []
        self._entries = 0
        self._fold_at = RAW_ROWS // 2 if on_grid else RAW_ROWS
        self._sampled = False
        self.left_out: Tally | None = None
        self.id_prober, self.score_prober = IdProber(), ScoreProber()

    def add_ids(self, ids: pl.Series) -> None:
        if self.keeps_ids:
            self.ids.append(ids)
            if self.records + len(ids) > MAX_ENTRIES:
                raise DataError(
                    f"{self.name}: more than {MAX_ENTRIES:,} ids, which `resolution` cannot merge. "
                    "Leave `id` out, or pass a Spark frame."
                )

    def add(self, rows: pl.DataFrame, counts: Floats | None, lacking: Mask) -> None:
        """Add rows. Those that are `lacking` a value, or have no label, are set apart in `left_out`.

        Counts are whole, and exact in a double for as long as their total is allowed.
        """
        missing = lacking | rows["label"].is_null().to_numpy() if rows["label"].has_nulls() else lacking
        dropped = int(np.count_nonzero(missing) if counts is None else counts[missing].sum())
        self.dropped += dropped
        self.cases += (len(rows) if counts is None else int(counts.sum())) - dropped
        if self.cases + self.dropped > MAX_CASES:
            raise DataError(f"{self.name}: the counts add up to more than {MAX_CASES:,}. Check `count`.")
        if dropped:
            self.left_out = self.left_out or Tally(self.name, keeps_ids=False, on_grid=False)
            gone = rows if missing.all() else rows.filter(missing)
            self.left_out._keep(gone, None if counts is None else counts[missing], np.zeros(len(gone), bool))
        self._keep(rows, counts, missing)

    def _keep(self, rows: pl.DataFrame, counts: Floats | None, missing: Mask) -> None:
        if counts is not None:
            rows, missing = rows.with_columns(count=counts.astype(np.int64)), missing | (counts == 0)
        self._parts.append(rows.filter(~missing) if missing.any() else rows)
        self._entries += len(self._parts[-1])
        if not self._sampled and self._entries > FOLD_EVERY // 4:
            self._sampled, sample = True, self._stacked().head(_SAMPLE)
            if sample.n_unique() * 16 < len(sample):  # so few that folding is cheap, and saves work later
                self._fold_at = 0
        if self._entries > self._fold_at:
            self._fold()

    def finish(self) -> pl.DataFrame:
        """Return the entries, with a `count` column unless each is one case."""
        half_folded = self._parts[0].width != self._parts[-1].width
        if half_folded or self._entries > MAX_ENTRIES:
            self._fold()
        entries, self._parts = self._stacked(), []
        return entries

    def _stacked(self) -> pl.DataFrame:
        parts = self._parts
        if "count" in parts[0].columns:
            one = pl.lit(1, pl.Int64)
            parts = [part if "count" in part.columns else part.with_columns(count=one) for part in parts]
        return pl.concat(parts)

    def _fold(self) -> None:
        rows, self._parts = self._stacked(), []
        total = pl.col("count").sum() if "count" in rows.columns else pl.len().cast(pl.Int64)
        keys = [pl.nth(at) for at, name in enumerate(rows.columns) if name != "count"]
        folded = rows.lazy().group_by(keys).agg(count=total).collect()
        self._parts, self._entries = [folded], len(folded)
        if self._entries > MAX_ENTRIES:
            raise too_many_entries(self.name)
        self._fold_at = min(self._entries * 3, MAX_ENTRIES) + FOLD_EVERY

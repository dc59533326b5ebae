"""Ids: checked for repeats, summed up in a digest, compared between splits, and written for a sheet."""

import hashlib

import numpy as np
import polars as pl

from signoff.metrics.core.cases import Ints, Mask
from signoff.metrics.core.probes import LABEL_BUCKETS, SEED, Hashes, Prober

REPEAT_REMEDY = (
    "An id names one row. If such rows belong together, set `cluster` to this column instead of `id`."
)
SPLIT_SALT = "split:"  # or a sketch, which keeps the smallest hashes, would hold only test rows
SPLIT_PARTS = 2**30
_CHUNK = 2**18
_MONTH = "jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_SAFE_NUMBER = r"^(0|[1-9][0-9]{0,10})$"  # a longer one is shown, and so saved, as 1.23457E+11
_AT_RISK = "|".join(
    [
        r"^[^\p{L}0-9]",  # a formula, a sign or a currency
        rf"^[0-9]([0-9\s.,:/+%$€£()etz-]|[ap]m?|({_MONTH})[a-z]*)*$",  # a number, a date or a time
        rf"^({_MONTH})[a-z]*[\s.,/-]*[0-9][0-9\s.,:/-]*$",
        r"^(true|false|wahr|falsch|vrai|faux)$",
    ]
)


def repeats_in(ordered: pl.Series) -> pl.Series:
    return ordered[1:].filter(ordered[1:] == ordered[:-1])


def digest_of(ordered: pl.Series) -> str:
    """Hash sorted ids, each followed by a newline. One inside an id counts as a carriage return."""
    digest = hashlib.sha256()
    for start in range(0, len(ordered), _CHUNK):
        chunk = ordered[start : start + _CHUNK].str.replace_all("\n", "\r", literal=True)
        digest.update(chunk.str.join("\n").cast(pl.Binary).item() + b"\n")
    return digest.hexdigest()


def count_shared(first: pl.Series, second: pl.Series) -> int:
    """Count the ids that are in both series, which are sorted and free of repeats."""
    merged = first.to_frame("id").merge_sorted(second.to_frame("id"), "id")
    return len(repeats_in(merged["id"]))


def hashed(keys: pl.Series, seed: int) -> Hashes:
    """Return the XXH64 of each key's UTF-8 bytes."""
    import polars_hash

    return (
        keys.to_frame("key").select(polars_hash.col("key").nchash.xxhash64(seed=seed)).to_series().to_numpy()
    )


def in_test_share(keys: pl.Series, share: float) -> Mask:
    """Say which keys are test rows, as Spark does. Users' splits rest on this, so it must never change."""
    hashes = hashed(SPLIT_SALT + keys, SEED)
    return np.asarray(hashes % SPLIT_PARTS < share * SPLIT_PARTS)


class IdProber:
    """Hashes the ids of the rows that are counted, and sums their signs by label."""

    def __init__(self) -> None:
        self.prober = Prober()
        self.sums: list[pl.DataFrame] = []

    def add(self, ids: pl.Series, labels: pl.Series | None) -> None:
        rows = pl.DataFrame({"id": ids, "label": labels}).drop_nulls("id")
        rows = rows.with_columns(id=hashed(rows["id"], SEED))
        self.prober.add(rows["id"].to_numpy())
        if labels is not None:
            sign = (pl.col("id") // LABEL_BUCKETS % 2).cast(pl.Int64) * 2 - 1
            self.sums.append(rows.group_by("label", bucket=pl.col("id") % LABEL_BUCKETS).agg(sign=sign.sum()))

    def label_sums(self, positives: tuple[str, ...]) -> tuple[Ints, Ints] | None:
        if not self.sums:
            return None
        sums = pl.concat(self.sums)
        positive = sums["label"].cast(pl.String).is_in(positives).fill_null(False)
        first, second = (
            np.bincount(part["bucket"].cast(pl.Int64), part["sign"], LABEL_BUCKETS).astype(np.int64)
            for part in (sums.filter(positive), sums.filter(~positive))
        )
        return first, second


def as_in_sheet(keys: pl.Series) -> pl.Series:
    """Mark ids as text with an apostrophe. A spreadsheet may drop it, but keeps the rest.

    >>> as_in_sheet(pl.Series(["12", "007", "=A1", "MAR1", "3-4", "a17"])).to_list()
    ['12', "'007", "'=A1", "'MAR1", "'3-4", 'a17']
    """
    at_risk = keys.str.contains(f"(?i){_AT_RISK}") & ~keys.str.contains(_SAFE_NUMBER)
    return ("'" + keys).zip_with(at_risk, keys)

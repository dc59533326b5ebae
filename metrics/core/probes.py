"""The smallest hashes of a set's ids or scores: a sample that any two sets draw alike.

Ledgers hold sketches made from these, so no hash or key here may ever change.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Floats, Ints, blocks

Hashes: TypeAlias = NDArray[np.uint64]
Precision: TypeAlias = Literal["rounded", "float32", "exact"]

SEED = 42  # Spark's, for its xxhash64
PROBE_SIZE = 2**16
LABEL_BUCKETS = 2**12
ROUNDED_UP_TO = 50_000  # rows; more than that fill the rounded scores
ALL_HASHES = 2**64 - 1
# A score that was saved another way keeps its coarser keys.
SCORE_KEYS: dict[Precision, Callable[[Floats], Floats]] = {
    "rounded": lambda scores: np.floor(scores * 1e4 + 0.5),
    "float32": lambda scores: scores.astype(np.float32).astype(np.float64),
    "exact": lambda scores: scores,
}


def hash_doubles(values: Floats) -> Hashes:
    """Return the XXH64 of each double's eight bytes, as Spark computes it."""
    import polars as pl
    import polars_hash

    hashed = cast(polars_hash.HExpr, polars_hash.col("value").bytes.to_le()).nchash.xxhash64(seed=SEED)
    doubles = pl.DataFrame({"value": values + 0.0})  # adding 0 turns -0.0 into 0.0
    return doubles.select(hashed).to_series().to_numpy()


@dataclass(frozen=True, eq=False)
class Probe:
    """Every distinct hash up to `limit`, in order, with how many rows have it."""

    hashes: Hashes
    counts: Ints
    limit: int

    def up_to(self, limit: int) -> "Probe":
        end = np.searchsorted(self.hashes, np.uint64(limit), "right")
        return Probe(self.hashes[:end], self.counts[:end], min(limit, self.limit))


class Prober:
    """Keeps the smallest hashes of all that it is given."""

    def __init__(self) -> None:
        self._parts: list[tuple[Hashes, Ints]] = [(np.zeros(0, np.uint64), np.zeros(0, np.int64))]
        self._limit, self._held = ALL_HASHES, 0

    def add(self, hashes: Hashes, counts: Ints | None = None) -> None:
        kept = np.flatnonzero(hashes <= np.uint64(self._limit))
        self._parts.append((hashes[kept], np.ones(len(kept), np.int64) if counts is None else counts[kept]))
        self._held += len(kept)
        if self._held > 3 * PROBE_SIZE:
            self.probe()

    def probe(self) -> Probe:
        every, counts = map(np.concatenate, zip(*self._parts, strict=True))
        hashes, totals = np.unique(every, return_counts=True)  # a plain sort, as most counts are 1
        several = np.flatnonzero(counts != 1)
        np.add.at(totals, np.searchsorted(hashes, every[several]), counts[several] - 1)
        if len(hashes) > PROBE_SIZE:
            self._limit = int(hashes[PROBE_SIZE - 1])
        found = Probe(hashes[:PROBE_SIZE], totals[:PROBE_SIZE], self._limit)
        self._parts, self._held = [(found.hashes, found.counts)], len(found.hashes)
        return found


class ScoreProber:
    def __init__(self) -> None:
        self._probers, self._rows = {precision: Prober() for precision in SCORE_KEYS}, 0

    def add(self, scores: Floats, counts: Ints | None = None) -> "ScoreProber":
        self._rows += len(scores) if counts is None else int(counts.sum())
        if self._rows > ROUNDED_UP_TO:
            self._probers.pop("rounded", None)
        with np.errstate(over="ignore"):
            for block in blocks(len(scores)):
                for precision, prober in self._probers.items():
                    hashes = hash_doubles(SCORE_KEYS[precision](scores[block]))
                    prober.add(hashes, None if counts is None else counts[block])
        return self

    def probes(self) -> dict[Precision, Probe]:
        return {precision: prober.probe() for precision, prober in self._probers.items()}


@dataclass(frozen=True, eq=False)
class Marks:
    """What a set of rows can be known by."""

    ids: Probe | None = None
    scores: dict[Precision, Probe] = field(default_factory=dict)  # before any grid
    # For the positives and for the negatives: in each bucket of ids, the sum of a sign that the id decides.
    label_sums: tuple[Ints, Ints] | None = None

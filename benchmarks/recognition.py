"""Trials of the screens: whether old rows are recognised, and whether sound rows are ever accused."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from trials import Wrong

from signoff.inputs.columns.ids import IdProber
from signoff.metrics.core.cases import Cases, Floats, LeftOut
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import Marks, Probe, ScoreProber
from signoff.metrics.screens.copies import repeated_rows, suspicious_matches
from signoff.metrics.screens.overlap import Sketch, score_sketches, shared_scores
from signoff.metrics.screens.unevenness import unevenness


@dataclass(frozen=True)
class Sizes:
    old: int
    new: int
    drift: float = 0


def _scores(rng: np.random.Generator, rows: int, drift: float = 0) -> Floats:
    return 1 / (1 + np.exp(-rng.normal(drift, 1.5, rows)))


def _ids(ids: np.ndarray) -> Probe:
    prober = IdProber()
    prober.add(pl.Series(ids).cast(pl.String), None)
    return prober.prober.probe()


def _marks(scores: Floats) -> Marks:
    return Marks(scores=ScoreProber().add(scores).probes())


def _found_by_scores(old: Floats, new: Floats) -> bool:
    probes = _marks(new).scores
    sketches = score_sketches(_marks(old))
    return any(sketch.compare(probes[at]).shows_overlap() for at, sketch in sketches.items() if at in probes)


def a_tenth_found(rng: np.random.Generator, sizes: Sizes) -> Wrong:
    """The new rows hold a tenth of the old."""
    shared, first = sizes.old // 10, int(rng.integers(10**9))
    old, new = _scores(rng, sizes.old), _scores(rng, sizes.new)
    new[:shared] = old[:shared]
    old_ids, new_ids = first + np.arange(sizes.old), first + sizes.old - shared + np.arange(sizes.new)
    return {
        "By ids": Sketch.of(_ids(old_ids), by_chance=False).compare(_ids(new_ids)).shows_overlap(),
        "By scores": _found_by_scores(old, new),
    }


def false_alarms(rng: np.random.Generator, sizes: Sizes) -> Wrong:
    """Independent samples. Each of the ledger's sketch and the two tests between splits may raise one."""
    first = int(rng.integers(10**9))
    old_ids, new_ids = first + np.arange(sizes.old), first + sizes.old + np.arange(sizes.new)
    alarms = {"Ids": Sketch.of(_ids(old_ids), by_chance=False).compare(_ids(new_ids)).shows_overlap()}
    leaves = rng.random(2000)
    forms = {
        f"Scores with {digits} decimals": lambda s, digits=digits: s.round(digits)
        for digits in (1, 2, 3, 4, 6)
    }
    for name, form in (
        forms | {"A tree with 2,000 leaves": lambda s: leaves[(s * 2000).astype(int)]}
    ).items():
        old, new = form(_scores(rng, sizes.old, sizes.drift)), form(_scores(rng, sizes.new))
        tables = (CountTable.of(scores, scores > 0.5) for scores in (old, new))
        between_splits = suspicious_matches(*tables) or shared_scores(_marks(old), _marks(new))
        alarms[name] = bool(_found_by_scores(old, new) or between_splits)
    return alarms


def row_faults(rng: np.random.Generator, rows: int) -> Wrong:
    """Whether rows are called repeated, or unevenly labelled."""
    scores = _scores(rng, rows)
    positive, every = rng.random(rows) < scores, np.arange(rows)

    def repeated(scores: Floats, taken: np.ndarray = every) -> bool:
        return repeated_rows(CountTable.of(scores[taken], positive[taken]), has_ids=False) > 0

    def uneven(lost: np.ndarray) -> bool:
        kept, gone = (Cases(scores[part], positive[part]) for part in (~lost, lost))
        left_out = LeftOut(gone, np.zeros(lost.sum(), bool), np.ones(lost.sum(), bool))
        return bool(unevenness(kept, left_out, Policy("threshold", "higher", 0.5)))

    return {
        "Sound: scores with 2 to 5 decimals": any(repeated(scores.round(digits)) for digits in (2, 3, 4, 5)),
        "Sound: a fifth of the labels lost by chance": uneven(rng.random(rows) < 0.2),
        "Every row twice": repeated(scores, np.tile(every, 2)),
        "Each row one to five times": repeated(scores, np.repeat(every, rng.integers(1, 6, rows))),
        "A fifth of the rows twice": repeated(scores, np.append(every, every[: rows // 5])),
        "Labels lost for 30% of cleared, 10% of flagged": uneven(
            rng.random(rows) < np.where(scores < 0.5, 0.3, 0.1)
        ),
    }

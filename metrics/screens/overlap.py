"""Whether a set of rows overlaps one that is known only by a sketch.

A sketch has 16 bits from each of a set's 256 smallest hashes. One in 256 of all possible ids or scores
in that range fits it, so it names none of them; but a set that shares rows fits far more often.
"""

import base64
import hashlib
import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import numpy as np

from signoff.metrics.bounds.binomial import at_most
from signoff.metrics.core.cases import Ints, Mask
from signoff.metrics.core.probes import ALL_HASHES, LABEL_BUCKETS, Marks, Precision, Probe

SKETCH_SIZE = 256
FALSE_ALARM = 1e-5
_PRINTS = 2**16
_WIDER = 16  # chance ties are counted over so many times the sketched range
_LABEL_BITS = 256
_SAME_LABELS = 0.6  # the correlation from which two labels are one question


@dataclass(frozen=True)
class Sketch:
    limit: str  # the largest hash that was sampled, in hexadecimal, rounded up so that it is no row's
    prints: str  # base64
    ties: int | None = None  # for scores: how many occur just twice, over the wider range

    @classmethod
    def of(cls, probe: Probe, *, by_chance: bool) -> "Sketch":
        """Sketch a probe.

        `by_chance` says that fresh rows can have the same values, so only those seen once are sampled.
        """
        hashes = _singles(probe) if by_chance else probe.hashes
        limit = probe.limit
        if len(hashes) > SKETCH_SIZE:
            limit = int(hashes[SKETCH_SIZE - 1])
            limit = min(limit | (1 << max(limit.bit_length() - 8, 0)) - 1, probe.limit)
        prints = np.unique(hashes[hashes <= np.uint64(limit)].astype("<u2"))
        ties = _ties(probe, limit) if by_chance else None
        return cls(f"{limit:x}", base64.b64encode(prints.tobytes()).decode(), ties)

    def decoded(self) -> tuple[int, np.ndarray]:
        return min(int(self.limit, 16), ALL_HASHES), np.frombuffer(base64.b64decode(self.prints), "<u2")

    def compare(self, probe: Probe) -> "SketchComparison":
        limit, prints = self.decoded()
        candidates = probe.up_to(limit)
        hashes = candidates.hashes if self.ties is None else _singles(candidates)
        held = np.zeros(_PRINTS, np.bool_)
        held[hashes.astype(np.uint16)] = True
        return SketchComparison(
            sampled=len(prints),
            hits=int(held[prints].sum()),
            candidates=len(hashes),
            covered=probe.limit >= limit,
            accidents=len(prints) * float(held.mean()),
            ties=None if self.ties is None else self.ties + _ties(probe, limit),
            sampled_share=(limit + 1) / (_wider(limit) + 1),
        )


@dataclass(frozen=True, kw_only=True)
class SketchComparison:
    sampled: int
    hits: int
    candidates: int  # new values in the sampled range: few if the new set is far the smaller
    covered: bool  # false if the new set is over 256 times the old one
    accidents: float  # hits expected from the shortness of the prints
    ties: int | None
    sampled_share: float

    def shows_overlap(self, level: float = FALSE_ALARM) -> bool:
        return self._chance(self.hits) < level

    @property
    def would_show_a_tenth(self) -> bool:
        """Say whether the overlap would show if a tenth of the old rows were shared.

        If the new rows are few, half of those stand in for that tenth.
        """
        shared = min(math.ceil(self.sampled / 10), self.candidates // 2)
        return self.covered and self._chance(self.hits + shared) < FALSE_ALARM

    def _chance(self, hits: int) -> float:
        """Return the chance of so many hits between independent samples.

        A score is expected once in each sample no more often than twice in either, whatever the two
        distributions: ab is at most (a² + b²) / 2. So the ties bound the hits that are no accident.
        """
        from scipy.special import betainc, gammaln, pdtrc, xlogy

        if hits <= self.accidents:
            return 1.0
        chance = float(pdtrc(hits - 1, self.accidents))
        if self.ties is not None:
            accidents = np.arange(hits)
            so_many = np.exp(xlogy(accidents, self.accidents) - self.accidents - gammaln(accidents + 1))
            share = self.sampled_share / (1 + self.sampled_share)
            chance += float(so_many @ betainc(hits - accidents, self.ties + 1, share))
        return chance


def _multiplicity(probe: Probe) -> int:
    """Return how many times every row was written, as a join may repeat them all."""
    return int(np.gcd.reduce(probe.counts)) if len(probe.counts) >= 30 else 1


def _singles(probe: Probe) -> np.ndarray:
    return np.asarray(probe.hashes[probe.counts == _multiplicity(probe)])


def _wider(limit: int) -> int:
    return min(_WIDER * limit, ALL_HASHES)


def _ties(probe: Probe, limit: int) -> int:
    counted = probe.up_to(_wider(limit))
    ties = int(np.count_nonzero(counted.counts == 2 * _multiplicity(probe)))
    return math.ceil(ties * (_wider(limit) + 1) / (counted.limit + 1))


def score_sketches(marks: Marks) -> dict[Precision, Sketch]:
    """Sketch the scores at each useful precision.

    Those run from the coarsest that would show a whole copy, to the first after it that shows a tenth with
    ease.
    """
    sketches = {}
    for precision, probe in marks.scores.items():
        sketch = Sketch.of(probe, by_chance=True)
        itself = sketch.compare(probe)
        if itself.shows_overlap():
            sketches[precision] = sketch
            if precision != "rounded" and (sketch.ties or 0) * itself.sampled_share < 0.5:
                break
    return sketches


class Likeness(Enum):
    ALIKE = auto()
    UNLIKE = auto()
    UNKNOWN = auto()


def label_bits(marks: Marks, positives: int, negatives: int) -> str:
    """Return the signs of random sums of the labels.

    There are at most two for each case of the rarer class, so that they give no label away.
    """
    if marks.label_sums is None:
        return ""
    whole_bytes = min(positives, negatives) // 4
    return np.packbits(_signs(marks.label_sums, positives, negatives)[: 8 * whole_bytes]).tobytes().hex()


def label_likeness(first: str, second: str, shared: float) -> Likeness:
    """Say how alike two sets' labels are, from their bits.

    `shared` is the size of the overlap over the geometric mean of the two sets' sizes (Charikar 2002).
    """
    bits, agreeing = _agreement(first, second)
    if not bits:
        return Likeness.UNKNOWN
    agreement, noise = max(agreeing, bits - agreeing) / bits, 0.5 / math.sqrt(bits)
    border = 1 - math.acos(_SAME_LABELS * min(shared, 1)) / math.pi
    if agreement < border - 2 * noise:
        return Likeness.UNLIKE
    return Likeness.ALIKE if agreement > max(border, 0.5 + 4 * noise) else Likeness.UNKNOWN


def same_positives(first: str, second: str, level: float) -> bool:
    """Say whether two sets have the same positives, from their labels' bits.

    Rare positives that are kept, with fresh negatives, are too few of the rows for a sketch of ids.
    """
    bits, agreeing = _agreement(first, second)
    return agreeing > 0.7 * bits and bool(at_most(bits - agreeing, bits, 0.5) < level / 10)


def _agreement(first: str, second: str) -> tuple[int, int]:
    ours, theirs = (np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8)) for bits in (first, second))
    bits = min(len(ours), len(theirs))
    return bits, int(np.count_nonzero(ours[:bits] == theirs[:bits]))


def _signs(sums: tuple[Ints, Ints], positives: int, negatives: int) -> Mask:
    of_positives, of_negatives = ((_projection() @ each).tolist() for each in sums)
    return np.array([p * negatives > n * positives for p, n in zip(of_positives, of_negatives, strict=True)])


@cache
def _projection() -> Ints:
    bits = np.frombuffer(
        hashlib.shake_256(b"signoff labels").digest(_LABEL_BITS * LABEL_BUCKETS // 8), np.uint8
    )
    return 2 * np.unpackbits(bits).reshape(_LABEL_BITS, -1).astype(np.int64) - 1


def label_order(positive: Mask, length: int | None = None) -> tuple[int, str] | None:
    """Hash the first labels as they came, if they are irregular enough to know a rescored file by."""
    if length is None:
        changes = np.flatnonzero(np.diff(positive[: 2**20]))[:48]
        runs = np.diff(changes).tolist()
        if len(changes) < 24 or len(set(zip(runs, runs[1:], runs[2:], strict=False))) < len(runs) // 2:
            return None
        length = int(changes[-1]) + 2
    return length, hashlib.sha256(np.packbits(positive[:length]).tobytes()).hexdigest()[:16]


def shared_scores(first: Marks, second: Marks) -> bool | None:
    """Say whether two sets at hand share scores, or None if the scores are too coarse to tell."""
    smaller, larger = sorted((first, second), key=lambda marks: _size(marks.scores["exact"]))
    found = [
        sketch.compare(larger.scores[precision])
        for precision, sketch in score_sketches(smaller).items()
        if precision in larger.scores
    ]
    if any(each.shows_overlap() for each in found):
        return True
    return False if any(each.would_show_a_tenth for each in found) else None


def _size(probe: Probe) -> float:
    return float(probe.counts.sum()) / (probe.limit + 1)

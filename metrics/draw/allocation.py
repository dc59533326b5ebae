"""Each stratum's chance of being drawn: the fewest labels for a chance of passing, or the reverse.

A claim passes when its slack covers the phantom w and the spread of the sum, whose variance is V. The best
chances follow the larger of two needs: a root of the variance for V, and the largest possible gap for w.
This weighs those needs gate by gate. It only steers, so a normal model does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats
from signoff.metrics.draw.aims import Claim
from signoff.metrics.draw.beliefs import Beliefs
from signoff.metrics.draw.layout import Layout

_NEAR_BEST = 0.05
_FEWEST = 20  # labels
# Labels that no gate needs, so that every measure is defined.
_OF_EACH_ACTION, _OF_EACH_PAIR, _SPREAD_EVENLY = 4, 4, 0.04


@dataclass(frozen=True, kw_only=True)
class Census:
    """The strata of the rows that can be drawn, as estimated from others."""

    layout: Layout
    sizes: Floats
    scaled_by: float  # rows of the pool for each that was counted
    beliefs: Beliefs

    @property
    def rows(self) -> float:
        return float(self.sizes.sum())


class Allocation:
    """Arrays are [claim][stratum]. Chances of being drawn may have leading axes."""

    def __init__(self, census: Census, claims: Sequence[Claim]) -> None:
        self._census = census
        sizes, shares = (
            np.stack([getattr(claim.part, name) for claim in claims]) for name in ("sizes", "shares")
        )
        positive, negative = np.stack([claim.gaps for claim in claims], axis=1)
        step, believed = positive - negative, census.beliefs.shares
        means, self._filled_in = negative + shares * step, negative + believed * step
        self._worst = np.maximum(positive, negative)
        self._slack = -(sizes * means).sum(axis=1)
        self._between = (sizes * means**2).sum(axis=1) - self._slack**2 / census.rows
        self._within = sizes * shares * (1 - shares) * step**2
        self._squares = sizes * (shares * positive**2 + (1 - shares) * negative**2)
        self._doubt = census.beliefs.error_of(sizes * step) + census.scaled_by * self._between
        self._doubt += [
            (claim.part.own_error * each).sum()
            for claim, each in zip(claims, (sizes * step) ** 2, strict=True)
        ]
        deltas = np.array([claim.delta for claim in claims])
        self._quantiles = -np.array([NormalDist().inv_cdf(delta) for delta in deltas])
        self._phantoms = -np.log(deltas) - self._quantiles  # so that this is exact where no error is seen
        # A claim that looks lost is planned for as one that only just holds.
        self._hoped = np.maximum(self._slack, np.sqrt(self._doubt) / 2 + 1e-9)
        self._needs = self._needs_by_gate(np.array([claim.gate for claim in claims]))
        self._emphasis = np.zeros(len(self._needs))

    def for_budget(self, labels: float) -> Floats:
        """By a pattern search on the emphasis that each need gets."""
        alone, gates = np.eye(len(self._needs)), len(self._needs) // 2
        moves = np.vstack([alone, alone[:gates] + alone[gates:], alone[:gates].sum(axis=0)])
        # A need that is far below another has no effect, so only a long step can show its worth.
        moves = np.concatenate([length * moves for length in (1, -1, 3, -3)])
        self._emphasis = np.zeros(len(self._needs))
        step, best = 1.0, self._log_chance(self._spending(labels, self._emphasis), self._hoped)
        for _ in range(20 * len(self._needs)):
            tried = self._emphasis + step * moves
            found = self._log_chance(self._spending(labels, tried), self._hoped)
            if found.max() > best + 1e-4 * abs(best):
                self._emphasis, best = tried[found.argmax()], found.max()
            elif (step := step / 2) < 0.1:
                break
        return self._spending(labels, self._emphasis)

    def budget_for(self, chance: float) -> float:
        """If not even the whole pool gives that chance, for one near the best."""
        best = self.chance(np.ones(len(self._census.sizes)))
        target = min(chance, best - min(_NEAR_BEST, 1 - best))
        labels = min(1000.0, self._census.rows)
        for _ in range(3):
            self.for_budget(labels)
            labels = self._fewest(lambda each: self._log_chance(self._spending(each, self._emphasis)), target)
        return labels

    def chance(self, drawn: Floats) -> float:
        return float(np.exp(self._log_chance(drawn)))

    def simple_chance(self, labels: float) -> float:
        return float(np.exp(self._log_simple(np.array(labels))))

    def simple_budget(self, chance: float) -> float:
        """The whole pool, if nothing less would do."""
        return self._fewest(self._log_simple, chance)

    def _fewest(self, log_chance: Any, target: float) -> float:
        low, high = min(_FEWEST, self._census.rows), self._census.rows
        for _ in range(3):
            tried = np.geomspace(low, high, 12)
            enough = np.append(np.exp(log_chance(tried[:-1])) >= target, True)
            first = int(enough.argmax())
            low, high = tried[max(first - 1, 0)], tried[first]
        return float(high)

    def _needs_by_gate(self, gates: Any) -> Floats:
        """For each gate, the chances that its variance asks for; then those that its phantom does."""
        slack, sizes = self._hoped[:, None], self._census.sizes
        deviations = np.sqrt(self._within / np.maximum(sizes, 1e-9))
        for_variance = 9 * deviations * (deviations @ sizes)[:, None] / slack**2
        for_phantom = 8 * (self._worst - self._filled_in) / slack
        return np.stack(
            [
                need[gates == gate].max(axis=0)
                for need in (for_variance, for_phantom)
                for gate in np.unique(gates)
            ]
        )

    def _spending(self, labels: Any, emphasis: Floats) -> Floats:
        """The chances, scaled to so many expected labels."""
        for_variance, for_phantom = np.split(self._needs * np.exp(emphasis)[..., None], 2, axis=-2)
        shape = np.maximum(np.sqrt((for_variance**2).sum(axis=-2)), for_phantom.max(axis=-2))
        shape = np.maximum(shape, 1e-9 * shape.max(axis=-1, keepdims=True) + 1e-100)
        labels, sizes = np.asarray(labels)[..., None], self._census.sizes
        floors = self._floors(labels)
        low = np.log(labels / (shape @ sizes)[..., None]) - 1
        width = np.log(1 / shape.min(axis=-1, keepdims=True)) - low
        for _ in range(16):
            width = width / 2
            spent = np.clip(np.exp(low + width) * shape, floors, 1) @ sizes
            low = np.where(spent[..., None] < labels, low + width, low)
        return np.asarray(np.clip(np.exp(low + width) * shape, floors, 1))

    def _floors(self, labels: Floats) -> Floats:
        census = self._census
        sizes, (own, rival) = census.sizes + census.scaled_by, np.array(census.layout.actions()).T
        filled, pairs = np.count_nonzero(census.sizes), 3 * own + rival
        by_pair = _OF_EACH_PAIR / np.bincount(pairs, sizes)[pairs]
        by_action = _OF_EACH_ACTION / np.bincount(own, sizes)[own]
        fixed = by_pair + by_action
        fixed = fixed * np.minimum(1, labels / 5 / (fixed @ census.sizes))
        return np.asarray(np.minimum(fixed + _SPREAD_EVENLY * labels / filled / sizes, 1))

    def _log_chance(self, drawn: Floats, slack: Floats | None = None) -> Any:
        reach = (self._worst - self._filled_in) / drawn[..., None, :]
        variances = self._within / drawn[..., None, :]
        phantom = (self._filled_in + reach).max(axis=-1)
        return self._passing(
            phantom, variances.sum(axis=-1) + self._between, (variances * reach).sum(axis=-1), slack
        )

    def _log_simple(self, labels: Floats) -> Any:
        drawn = labels[..., None] / self._census.rows
        variance = self._squares.sum(axis=-1) / drawn - self._slack**2 / self._census.rows
        third = ((self._squares * np.maximum(self._worst, 0)).sum(axis=-1)) / drawn**2
        return self._passing(self._worst.max(axis=-1) / drawn, variance, third)

    def _passing(self, phantom: Floats, variance: Floats, third: Floats, slack: Floats | None = None) -> Any:
        from scipy.special import log_ndtr

        variance, phantom = np.maximum(variance, 1e-12), np.maximum(phantom, 0)
        spread = np.sqrt(variance + phantom**2)
        room = (self._slack if slack is None else slack) - self._phantoms * phantom - self._quantiles * spread
        # Where errors are rare, a sample that has more of them also has a wider bound.
        steeper = 1 + self._quantiles * third / (2 * variance * spread)
        return log_ndtr(room / np.sqrt(steeper**2 * variance + self._doubt)).sum(axis=-1)

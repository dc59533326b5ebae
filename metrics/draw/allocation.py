"""Each stratum's chance of being drawn: the fewest labels for a chance of passing, or the reverse.

A claim passes when its slack covers the phantom w and the spread of the sum, whose variance is V. The best
chances follow the larger of two needs: a root of the variance for V, and the largest possible gap for w.
This weighs those needs gate by gate. It only steers, so a normal model does.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats
from signoff.metrics.core.cells import Action
from signoff.metrics.draw.aims import Claim, PoolPart
from signoff.metrics.draw.beliefs import Beliefs
from signoff.metrics.draw.layout import Layout

LIKELY = 0.5
_NEAR_BEST = 0.05
_MOST_MORE_ERRORS = 10  # times those that are believed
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
    fills_in: bool = True  # a row that is not drawn counts as it is believed to be, and else as nothing
    cluster: int = 1  # the usual number of rows in one
    inflation: float = 1  # of the labels' variance, by clusters

    @property
    def rows(self) -> float:
        return float(self.sizes.sum())


class Allocation:
    """The division of labels among strata.

    Arrays are [claim][stratum]. Chances of being drawn may have leading axes.
    """

    def __init__(self, census: Census, claims: Sequence[Claim]) -> None:
        self._census, self._claims = census, claims
        sizes, shares = (
            np.stack([getattr(claim.part, name) for claim in claims]) for name in ("sizes", "shares")
        )
        positive, negative = np.stack([claim.gaps for claim in claims], axis=1)
        step, believed = positive - negative, census.beliefs.shares
        means, self._filled_in = negative + shares * step, (negative + believed * step) * census.fills_in
        self._worst = np.stack([claim.worst for claim in claims])
        self._slack = -(sizes * means).sum(axis=1)
        self._without_errors = -(sizes * np.minimum(positive, negative)).sum(axis=1)
        between = (sizes * means**2).sum(axis=1) - self._slack**2 / census.rows
        self._between, self._within = between, sizes * shares * (1 - shares) * step**2
        if not census.fills_in:
            self._within = census.inflation * self._within + census.cluster * sizes * means**2
            self._between = np.zeros(len(claims))
        self._squares = sizes * (shares * positive**2 + (1 - shares) * negative**2)
        self._doubt = census.inflation * census.beliefs.error_of(sizes * step) + census.scaled_by * between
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

    def aim_at(self, labels: float) -> None:
        """Settle the emphasis that each need gets, by a pattern search for so many labels."""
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

    def spending(self, labels: float, steering: float = 1) -> Floats:
        """Return the chances that give so many labels on average. With less `steering` they differ less."""
        return self._spending(labels, self._emphasis, steering)

    def budget_for(self, chance: float) -> float:
        """Return the labels for that chance or, if not even the whole pool gives it, for one near the best.

        If a pass looks unlikely, they are for a model that is one standard error better than it looks.
        """
        everything = np.ones(len(self._census.sizes))
        planned = self if self.chance(everything) >= LIKELY else self.at_truth(1)
        best = planned.chance(everything)
        target = min(chance, best - min(_NEAR_BEST, 1 - best))
        labels = min(1000.0, self._census.rows)
        for _ in range(3):
            self.aim_at(labels)
            labels = self._fewest(lambda each: planned._log_chance(self.spending(each)), target)
        return labels

    def chance(self, drawn: Floats, least: Floats | None = None) -> float:
        """Return the chance of passing. `least` has each stratum's least chance, if its rows' differ."""
        return float(np.exp(self._log_chance(drawn, least=least)))

    def at_truth(self, errors: float) -> "Allocation":
        """Return this for a model that is known to be so many standard errors better than it looks."""
        unseen = self._one_more_error() * (errors < 0)
        return self._moved(errors * np.sqrt(self._doubt + unseen**2) - unseen / 2)

    def without_errors(self) -> "Allocation":
        return self._moved(np.full(len(self._slack), np.inf))

    def _moved(self, moved: Floats) -> "Allocation":
        known, one_more = copy(self), self._one_more_error()
        known._slack = np.minimum(self._slack + moved, self._without_errors)
        known._doubt = np.zeros(len(moved))
        # A better model has fewer errors, and so its sample varies less.
        spent, before = (self._without_errors - each._slack + one_more / 10 + 1e-9 for each in (known, self))
        known._within = self._within * np.minimum(spent / before, _MOST_MORE_ERRORS)[:, None]
        return known

    def least_known(self) -> PoolPart:
        """Return the part whose claim the validation rows leave most open."""
        doubt = np.sqrt(self._doubt + self._one_more_error() ** 2)
        return self._claims[int(np.argmax(doubt / np.maximum(self._slack, doubt / 100 + 1e-9)))].part

    def _one_more_error(self) -> Floats:
        """Return what one more error among the validation rows would take from each slack.

        A fit to rows with hardly any errors is too sure of itself, and this is the doubt that it lacks.
        """
        actions, found = np.array(self._census.layout.actions()) @ [len(Action), 1], []
        for claim in self._claims:
            part, steps = claim.part, np.ptp(claim.gaps, axis=0)
            known = np.inf if part.known is None else np.bincount(actions, part.known)
            found.append((np.bincount(actions, part.sizes * steps) / (known + 1)).max())
        return np.array(found)

    def simple_chance(self, labels: float) -> float:
        return float(np.exp(self._log_simple(np.array(labels))))

    def simple_budget(self, chance: float) -> float:
        """Return the labels that a simple random draw needs for this chance, at most the whole pool."""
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
        """Return the chances that each gate's variance asks for, and then those that its phantom does."""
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

    def _spending(self, labels: Any, emphasis: Floats, steering: float = 1) -> Floats:
        for_variance, for_phantom = np.split(self._needs * np.exp(emphasis)[..., None], 2, axis=-2)
        shape = np.maximum(np.sqrt((for_variance**2).sum(axis=-2)), for_phantom.max(axis=-2))
        shape = np.maximum(shape, 1e-9 * shape.max(axis=-1, keepdims=True) + 1e-100) ** steering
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
        filled, pairs = np.count_nonzero(census.sizes), len(Action) * own + rival
        by_pair = _OF_EACH_PAIR / np.bincount(pairs, sizes)[pairs]
        by_action = _OF_EACH_ACTION / np.bincount(own, sizes)[own]
        fixed = by_pair + by_action
        fixed = fixed * np.minimum(1, labels / 5 / (fixed @ census.sizes))
        return np.asarray(np.minimum(fixed + _SPREAD_EVENLY * labels / filled / sizes, 1))

    def _log_chance(self, drawn: Floats, slack: Floats | None = None, least: Floats | None = None) -> Any:
        reach = (self._worst - self._filled_in) / (drawn if least is None else least)[..., None, :]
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

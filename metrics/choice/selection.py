"""Chooses the policy: the cheapest that meets the constraints and, as far as it can, the gates."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from signoff.metrics.choice.certify import Search, certified
from signoff.metrics.choice.search import Optimum, Region, cheapest, unconstrained
from signoff.metrics.core.cases import Mask
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit

Runs: TypeAlias = tuple[tuple[int, int], ...]  # first and last candidate of each unbroken stretch
Tier: TypeAlias = Literal["certified", "observed", "cheapest"]


@dataclass(frozen=True)
class Conflict:
    """A constraint that cannot hold with the others listed, and the nearest value that can."""

    limit: Limit
    nearest: float | None


@dataclass(frozen=True)
class Selection:
    constrained: Optimum | None  # None if no policy meets the constraints
    chosen: Optimum | None
    tier: Tier | None = None  # what the chosen policy does for the gates that steer
    conflicts: tuple[Conflict, ...] = ()
    certified_flag_cuts: Runs = ()
    certified_clear_cuts: Runs = ()


@dataclass(frozen=True)
class Chooser:
    """The rule by which a policy is chosen, for this model and for a baseline alike."""

    prices: Prices
    constraints: list[Limit]
    gates: list[Limit]
    delta: float
    search: Search = "staircase"
    independent_rows: bool = True

    def choose(self, table: CountTable) -> tuple[Optimum, Selection]:
        """The unconstrained optimum, and the selection."""
        kind, optimum = self.prices.kind, unconstrained(table, self.prices)
        everything = Region.everything(table, kind)
        allowed = everything.meeting(self.constraints)
        constrained = cheapest(allowed, self.prices) if self.constraints else optimum
        if constrained is None:
            return optimum, Selection(None, None, conflicts=self._conflicts(everything))
        steering = [gate for gate in self.gates if gate.steers(kind)]
        if steering and self.independent_rows and all(gate.certifiable(kind) for gate in steering):
            safe = allowed
            for gate in steering:
                marked = certified(table, kind, gate, self.delta / len(steering), self.search)
                safe = safe.within(gate.measure, marked)
            if chosen := cheapest(safe, self.prices):
                runs = _runs(safe.flag_ok), _runs(safe.clear_ok) if kind == "band" else ()
                return optimum, Selection(constrained, chosen, "certified", (), *runs)
        if steering and (chosen := cheapest(allowed.meeting(steering), self.prices)):
            return optimum, Selection(constrained, chosen, "observed")
        return optimum, Selection(constrained, constrained, "cheapest")

    def _conflicts(self, everything: Region) -> tuple[Conflict, ...]:
        """A set of constraints that cannot hold together, from which none can be spared."""
        needed = list(dict.fromkeys(self.constraints))
        for limit in tuple(needed):
            others = [other for other in needed if other != limit]
            if cheapest(everything.meeting(others), self.prices) is None:
                needed = others
        conflicts = []
        for limit in needed:
            values = everything.meeting([other for other in needed if other != limit]).attainable(
                limit.measure
            )
            values = values[~np.isnan(values)]
            best = values.max if limit.side == "min" else values.min
            conflicts.append(Conflict(limit, float(best()) if len(values) else None))
        return tuple(conflicts)


def _runs(marked: Mask) -> Runs:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return tuple((first, beyond - 1) for first, beyond in edges.tolist())

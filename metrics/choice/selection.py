"""Chooses the policy: the cheapest that meets the constraints and, as far as it can, the gates."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

from signoff.metrics.bounds.design import Design, IndependentRows
from signoff.metrics.choice.certify import (
    MONOTONE,
    Runs,
    Search,
    certificate_for,
    certified,
    runs,
    within_bound,
)
from signoff.metrics.choice.conflicts import Conflict, conflicts
from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import Optimum, cheapest, unconstrained
from signoff.metrics.core.cases import LeftOut
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy

Tier: TypeAlias = Literal["likely", "likeliest", "certified", "observed", "cheapest"]


@dataclass(frozen=True)
class Selection:
    constrained: Optimum | None  # None if no policy meets the constraints
    chosen: Optimum | None
    tier: Tier | None = None  # what the chosen policy does for the gates
    conflicts: tuple[Conflict, ...] = ()
    certified_flag_cuts: Runs = ()
    certified_clear_cuts: Runs = ()
    bare: Optimum | None = None  # beside one aimed at a test, the cheapest that meets the gates as observed
    rows_with_room: int | None = None  # if one file proves nothing: a test that a policy with room would pass

    @property
    def policy(self) -> Policy | None:
        return self.chosen.policy if self.chosen else None

    @property
    def is_aimed(self) -> bool:
        return self.tier in ("likely", "likeliest")


@dataclass(frozen=True)
class Chooser:
    """Picks the cheapest policy that the rows prove to meet the gates, or else takes those as constraints."""

    prices: Prices
    constraints: list[Limit]
    gates: list[Limit]
    delta: float
    search: Search = "staircase"
    design: Design = field(default_factory=IndependentRows)
    # Gives a gate's weakest bound under a policy, at an error level. It counts the rows, which takes time.
    bound_at: Callable[[Limit, float, Policy], float | None] | None = None
    left_out: LeftOut | None = None  # rows that a certificate must count as the worst case
    proves: bool = True  # false if other rows will judge the policy
    all_scores: CountTable | None = None  # with those of the unlabelled rows, if a constraint counts them

    def choose(self, table: CountTable) -> tuple[Optimum, Selection]:
        """Return the unconstrained optimum, and the selection."""
        kind, optimum = self.prices.kind, unconstrained(table, self.prices)
        everything = Region.everything(table, self.prices, self.all_scores)
        allowed = everything.meeting(self.constraints)
        constrained = cheapest(allowed) if self.constraints else optimum
        if constrained is None:
            return optimum, Selection(None, None, conflicts=conflicts(everything, self.constraints))
        if self.proves and (safe := self._certified(allowed)) and (chosen := cheapest(safe)):
            flags, clears = runs(safe.flag_ok), runs(safe.clear_ok) if kind == "band" else ()
            return optimum, Selection(
                constrained, chosen, "certified", certified_flag_cuts=flags, certified_clear_cuts=clears
            )
        steering = [gate for gate in self.gates if gate.steers(kind)]
        if steering and (chosen := cheapest(allowed.meeting(steering))):
            return optimum, Selection(constrained, chosen, "observed")
        return optimum, Selection(constrained, constrained, "cheapest")

    def _certified(self, region: Region) -> Region | None:
        """Return the candidates that are proved to meet every gate, or None if some cannot be."""
        table, kind = region.table, self.prices.kind
        methods = {gate: certificate_for(gate, self.design, self.prices, self.search) for gate in self.gates}
        gates = [gate for gate in self.gates if not gate.is_free_of_policy]
        if not gates or not all(methods[gate] for gate in gates):
            return None
        for gate in gates:
            delta = self.delta / len(gates)
            if methods[gate] != MONOTONE:
                marked = certified(table, kind, gate, delta, self.search, self.left_out)
            elif self.bound_at and not self.left_out:
                marked = within_bound(table, kind, gate, partial(self.bound_at, gate, delta))
            else:
                return None
            region = region.within(gate.measure, marked)
        return region

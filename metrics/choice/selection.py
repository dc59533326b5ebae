"""Chooses the policy: the cheapest that meets the constraints and, as far as it can, the gates."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from signoff.metrics.choice.certify import Runs, Search, certified, runs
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

    @property
    def policy(self) -> Policy | None:
        return self.chosen.policy if self.chosen else None

    @property
    def is_aimed(self) -> bool:
        return self.tier in ("likely", "likeliest")


@dataclass(frozen=True)
class Chooser:
    """How a policy is chosen for rows that are also judged, or when none is likely to pass a test."""

    prices: Prices
    constraints: list[Limit]
    gates: list[Limit]
    delta: float
    search: Search = "staircase"
    plain_rows: bool = True
    left_out: LeftOut | None = None  # rows that a certificate must count as the worst case

    def choose(self, table: CountTable) -> tuple[Optimum, Selection]:
        """The unconstrained optimum, and the selection."""
        kind, optimum = self.prices.kind, unconstrained(table, self.prices)
        everything = Region.everything(table, self.prices)
        allowed = everything.meeting(self.constraints)
        constrained = cheapest(allowed) if self.constraints else optimum
        if constrained is None:
            return optimum, Selection(None, None, conflicts=conflicts(everything, self.constraints))
        steering = [gate for gate in self.gates if gate.steers(kind)]
        if steering and self.plain_rows and all(gate.certifiable(self.prices) for gate in steering):
            safe = allowed
            for gate in steering:
                marked = certified(table, kind, gate, self.delta / len(steering), self.search, self.left_out)
                safe = safe.within(gate.measure, marked)
            if chosen := cheapest(safe):
                flags, clears = runs(safe.flag_ok), runs(safe.clear_ok) if kind == "band" else ()
                return optimum, Selection(
                    constrained, chosen, "certified", certified_flag_cuts=flags, certified_clear_cuts=clears
                )
        if steering and (chosen := cheapest(allowed.meeting(steering))):
            return optimum, Selection(constrained, chosen, "observed")
        return optimum, Selection(constrained, constrained, "cheapest")

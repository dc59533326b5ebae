"""Compares the results of gates: those on one measure, and those with least room to spare."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.results import GateResult

AnyGate = TypeVar("AnyGate", bound=GateResult)


def gates_like(limit: Limit, gates: Iterable[AnyGate]) -> list[AnyGate]:
    """Return the results whose limit is this one, or differs from it only in its value."""
    return [gate for gate in gates if replace(gate.limit, value=limit.value) == limit]


def weakest_like(limit: Limit, gates: Iterable[AnyGate]) -> AnyGate | None:
    """Return the weakest of the results that `gates_like` gives, if there is one."""
    return min(gates_like(limit, gates), key=lambda gate: gate.strength, default=None)


def margin_over_reach(gate: GateResult) -> float:
    """Return a gate's margin in units of the distance from its value to its bound, which suit any measure."""
    return gate.margin / (abs((gate.bound or 0) - (gate.estimate.value or 0)) or 1e-300)

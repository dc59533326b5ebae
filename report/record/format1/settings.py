"""What the settings of a format-1 result meant."""

from decimal import Decimal

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import Kind
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.report.record.canonical import Fields


class Settings:
    def __init__(self, stored: Fields) -> None:
        self.data, self.baseline, self.policy = stored["data"], stored["baseline"], stored["policy"]
        self.direction, self.clustered = self.data["direction"], self.data["cluster"] is not None
        costs = {name: Decimal(cost) for name, cost in stored["costs"].items() if cost and name != "unit"}
        self.kind: Kind = "band" if "abstain" in costs else "threshold"
        if self.data["task"] == "selective":
            self.kind, costs["false_positive"] = "selective", costs.pop("error", Decimal(1))
        self.prices = Prices.of(self.kind, **costs)
        self.constraints, self.gates = _limits(stored["constraint"]), _limits(stored["gate"])
        self.alpha = float(1 - Decimal(repr(stored["bounds"]["confidence"])))
        self.delta, self.search = self.alpha / stored["bounds"]["sides"], stored["bounds"]["search"]
        self.prevalences: list[float] = stored["sensitivity"]["prevalence"]

    def stated(self, table: Fields | None) -> Policy | None:
        if table is None or table["threshold"] is None:
            return None
        return stored_policy(table | {"kind": self.kind, "direction": self.direction})

    def steers(self, gate: Limit) -> bool:
        return not (gate.by or gate.measure == "cost" or (gate.measure, self.kind) == ("risk", "band"))

    def certifiable(self, gate: Limit) -> bool:
        barred = {"threshold": ("risk",), "band": ("coverage", "abstain_rate"), "selective": ()}[self.kind]
        return self.steers(gate) and gate.measure not in barred


def stored_policy(fields: Fields | None) -> Policy | None:
    if fields is None:
        return None
    edges = (None if fields[edge] is None else float(fields[edge]) for edge in ("threshold", "abstain_from"))
    return Policy(fields["kind"], fields["direction"], *edges)


def _limits(entries: list[Fields]) -> list[Limit]:
    return [
        Limit(entry["measure"], side, float(entry[side]), entry.get("by"))
        for entry in entries
        for side in ("min", "max")
        if entry[side] is not None
    ]

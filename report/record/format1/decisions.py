"""How format 1 chose a policy, graded its evidence and judged its gates."""

import math
from fractions import Fraction
from statistics import NormalDist

from signoff.metrics.choice.certify import certified, runs
from signoff.metrics.choice.conflicts import conflicts
from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import Optimum, cheapest
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit
from signoff.metrics.designs.binomial import upper_bound
from signoff.metrics.judging.planning import rows_for_power
from signoff.report.record.canonical import Fields
from signoff.report.record.format1.bounds import measure
from signoff.report.record.format1.settings import Settings

_TIES_LISTED = 12
_POWER = 0.8
_BOUND, _OPPOSITE = {"min": "lower", "max": "upper"}, {"min": "upper", "max": "lower"}


def best(region: Region) -> Optimum | None:
    return cheapest(region, _TIES_LISTED)


def select(table: CountTable, settings: Settings) -> Fields:
    """The cheapest that is certified for the gates; or else that meets them as observed; or else of all."""
    everything = Region.everything(table, settings.prices)
    allowed = everything.meeting(settings.constraints)
    constrained = best(allowed)
    found: Fields = {"constrained": constrained, "chosen": constrained, "tier": constrained and "cheapest"}
    found |= {"conflicts": [], "certified_flag_cuts": [], "certified_clear_cuts": []}
    if constrained is None:
        return found | {"conflicts": conflicts(everything, settings.constraints)}
    steering = [gate for gate in settings.gates if settings.steers(gate)]
    if steering and not settings.clustered and all(map(settings.certifiable, steering)):
        safe = allowed
        for gate in steering:
            marked = certified(table, settings.kind, gate, settings.delta / len(steering), settings.search)
            safe = safe.within(gate.measure, marked)
        if chosen := best(safe):
            clear_cuts = runs(safe.clear_ok) if settings.kind == "band" else ()
            cuts = {"certified_flag_cuts": runs(safe.flag_ok), "certified_clear_cuts": clear_cuts}
            return found | cuts | {"chosen": chosen, "tier": "certified"}
    if steering and (chosen := best(allowed.meeting(steering))):
        return found | {"chosen": chosen, "tier": "observed"}
    return found


def overlaps(use: Fields) -> bool:
    return any(use["overlap"][name] for name in ("ids", "clusters", "same_counts"))


def certifies(selection: Fields | None, settings: Settings) -> bool:
    return bool(
        selection and selection["tier"] == "certified" and all(map(settings.certifiable, settings.gates))
    )


def evidence(use: Fields, selection: Fields | None, settings: Settings) -> str:
    if use["draft"] or overlaps(use) or (use["history"]["reuse"] and not settings.data["reuse_reason"]):
        return "exploratory"
    if use["origin"] == "same-rows":
        return "certified" if certifies(selection, settings) else "exploratory"
    return "held-out" if use["origin"] == "validation" else "prespecified"


def judge(
    gate: Limit, parts: dict[str | None, Fields], whole: Fields, level: str, settings: Settings
) -> list[Fields]:
    """One result for each group's outcome. The open one furthest from passing gets a plan."""
    results: list[Fields] = []
    for group, outcome in parts.items():
        estimate = measure(outcome, gate.measure, settings.prices, settings.delta)
        at_best, result = estimate["value"], "inconclusive"
        if gate.by:
            at_best = measure(outcome, gate.measure, settings.prices, settings.delta / len(parts))[
                _OPPOSITE[gate.side]
            ]
        if at_best is not None and not gate.met_by(at_best):
            result = "fail"
        elif level == "certified" or (level != "exploratory" and gate.met_by(estimate[_BOUND[gate.side]])):
            result = "pass"
        results.append(
            {"measure": gate.measure, "group": group, "result": result, "limit": gate, "estimate": estimate}
        )

    def margin(result: Fields) -> float:
        bound = result["estimate"][_BOUND[gate.side]]
        return -math.inf if bound is None else float(bound - gate.value) * (1 if gate.side == "min" else -1)

    if widest := min(
        (each for each in results if each["result"] == "inconclusive"), key=margin, default=None
    ):
        widest["fresh_sample"] = _fresh_sample(gate, widest["estimate"], whole)
    return results


def _fresh_sample(gate: Limit, estimate: Fields, whole: Fields) -> Fields | None:
    k, n, value, delta, bound = (estimate[key] for key in ("k", "n", "value", "delta", _BOUND[gate.side]))
    if value == gate.value or not gate.met_by(value):
        return None
    if gate.measure == "cost":
        allowance = 1 + NormalDist().inv_cdf(_POWER) / NormalDist().inv_cdf(1 - delta)
        cases = n * (allowance * (bound - value) / (gate.value - value)) ** 2
    else:
        most, risk, errors = (
            (gate.value, value, k) if gate.side == "max" else (1 - gate.value, 1 - value, n - k)
        )
        effect = 1
        if whole["clusters"]:
            widening = abs(bound - value) / (upper_bound(errors, n, delta) - errors / n)
            effect = min(max(widening**2 if errors else widening, 1), n)
        risk = risk or min(0.5 / (n / effect + 1), most / 2)
        plan = rows_for_power(most, risk, _POWER, delta) if 1e-12 < most < 1 else None
        if plan is None:
            return None
        cases = plan.rows * effect
    growth = Fraction(math.ceil(max(cases, 1)), n)
    clusters = math.ceil(growth * sum(kind[-1] for kind in whole["clusters"])) if whole["clusters"] else None
    return {"cases": int(growth * n), "rows": math.ceil(growth * sum(whole["cells"])), "clusters": clusters}

"""Works a format-1 result out again, from its stored counts, and names what differs."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from signoff.metrics.choice.region import Region
from signoff.metrics.core.counts import CountTable
from signoff.metrics.describe import sensitivity
from signoff.metrics.describe.calibration import calibrate
from signoff.metrics.describe.prevalence import cheapest_at
from signoff.metrics.designs.outcome import Counts
from signoff.report.record.canonical import Fields
from signoff.report.record.format1 import bounds, decisions
from signoff.report.record.format1.files import COMPARER
from signoff.report.record.format1.settings import Settings, stored_policy
from signoff.report.study.findings import Findings

_FACTORS = tuple(map(Fraction, ("0.1", "0.25", "0.5", "1", "2", "4", "10")))
_MEASURES = (*list(bounds.RATES)[:10], "cost")


def needs_data(f: Findings) -> list[str]:
    parts = {
        "the rankings within groups": f.groups or f.classes,
        "the whole comparison with the baseline": f.comparison,
    }
    return [part for part, present in parts.items() if present]


def never_checked(f: Findings) -> list[str]:
    if f.comparison and f.comparison.average_precision.lower is not None:
        return ["The interval for the difference in AP: format 1 drew it from NumPy's random stream."]
    return []


def from_counts(
    fields: Fields, f: Findings, judged: CountTable | None, choosing: CountTable | None
) -> Iterator[str]:
    """Without a table, it starts from the policy's stored cells."""
    settings, policy, use = Settings(fields["settings"]), stored_policy(fields["policy"]), fields["basis"]
    whole = assessed(fields, settings, policy.counts(judged) if policy and judged is not None else None)
    groups = {
        column: {value: assessed(part, settings) for value, part in parts.items()}
        for column, parts in fields["groups"].items()
    }
    expected: Fields = whole | {
        "model": fields["settings"]["model"],
        "task": settings.data["task"],
        "groups": groups,
    }
    expected["classes"] = {value: assessed(part, settings) for value, part in fields["classes"].items()}
    if judged is not None:
        expected |= _of_judged(judged, whole, settings)
    if choosing is not None:
        expected |= _of_choosing(choosing, fields, settings)
    if fields["drift"] and whole["outcome"]:
        expected["drift"] = fields["drift"] | {"shifts": _shifts(fields["drift"], whole["outcome"], settings)}
    level = decisions.evidence(use, (fields | expected)["choice"]["selection"], settings)
    gates = (
        _gates(whole["outcome"], groups, fields["untested_groups"], level, settings)
        if whole["outcome"]
        else []
    )
    results = [gate["result"] for gate in gates] if whole["outcome"] else ["fail"]
    verdict = min(results, key=["fail", "inconclusive", "pass"].index, default=None)
    expected |= {"evidence": level, "gates": gates, "verdict": None if use["draft"] else verdict}
    yield from differences(fields, expected)
    yield from _sums(fields, settings)


def differences(fields: Fields, expected: Fields) -> Iterator[str]:
    for name, value in expected.items():
        yield from COMPARER.differences(fields[name], value, name)


def assessed(part: Fields, settings: Settings, cells: tuple[int, ...] | None = None) -> Fields:
    found: Fields = {name: part[name] for name in ("counts", "ranking")} | {"outcome": None, "measures": {}}
    if part["outcome"] is None:
        return found
    outcome = bounds.outcome_of(
        cells or part["outcome"]["cells"], part["outcome"]["clusters"], settings.prices
    )
    positives, negatives = sum(outcome["cells"][::2]), sum(outcome["cells"][1::2])
    names = ("risk", "coverage", "abstain_rate", "cost") if settings.kind == "selective" else _MEASURES
    return found | {
        "counts": part["counts"]
        | {"rows": positives + negatives, "positives": positives, "negatives": negatives},
        "outcome": outcome,
        "measures": {name: bounds.measure(outcome, name, settings.prices, settings.delta) for name in names},
    }


def _of_judged(table: CountTable, whole: Fields, settings: Settings) -> Fields:
    prices, calibration = settings.prices, None
    if settings.data["scale"] == "probability":
        found = calibrate(table, prices, on_grid=settings.data["resolution"] is not None)
        enough = min(table.positives, table.negatives) >= 100
        calibration = replace(found, far_off=enough and found.miscalibration > found.uncertainty / 10)
    return {
        "counts": Counts.of(table, whole["counts"]["dropped"]),
        "ranking": bounds.ranking(table, settings),
        "score_range": sorted(table.scores[[0, -1]].tolist()),
        "trivial_costs": sensitivity.trivial_costs(table, prices),
        "calibration": calibration,
        "prevalence": [
            vars(cheapest_at(sensitivity.contenders(table, prices), prices, share))
            | bounds.at_prevalence(whole["outcome"], share, settings)
            for share in settings.prevalences
            if whole["outcome"] and table.positives and table.negatives
        ],
    }


def _of_choosing(table: CountTable, fields: Fields, settings: Settings) -> Fields:
    prices, stored = settings.prices, fields["choice"]
    frozen = fields["basis"]["origin"] == "frozen"
    policy = stored_policy(fields["policy"]) if frozen else settings.stated(settings.policy)
    selection = None if policy else decisions.select(table, settings)
    if selection and selection["chosen"]:
        policy = selection["chosen"].policy
    optimum = decisions.best(Region.everything(table, settings.prices))
    assert optimum
    vertices = sensitivity.contenders(table, prices)
    choice: Fields = {
        "counts": Counts.of(table, stored["counts"]["dropped"]),
        "selection": selection,
        "measures": {},
        "trivial_costs": sensitivity.trivial_costs(table, prices),
        "price_ranges": sensitivity.price_ranges(vertices, prices, optimum.policy),
        "price_scenarios": [],
    }
    if policy:
        outcome = bounds.outcome_of(policy.counts(table), (stored["outcome"] or {}).get("clusters"), prices)
        choice |= {
            "outcome": outcome,
            "measures": {
                c.measure: bounds.measure(outcome, c.measure, prices, settings.delta)
                for c in settings.constraints
            },
            "price_scenarios": sensitivity.price_scenarios(table, prices, policy, optimum.policy, _FACTORS),
        }
    return {"optimum": optimum, "policy": policy, "choice": choice}


def _shifts(drift: Fields, now: Fields, settings: Settings) -> list[Fields]:
    found = []
    for name in (shift["measure"] for shift in drift["shifts"]):
        old, new = (
            bounds.measure(o, name, settings.prices, settings.delta)
            for o in (drift["freeze"]["outcome"], now)
        )
        moved = bool(old["n"] and new["n"]) and (old["upper"] < new["lower"] or new["upper"] < old["lower"])
        found.append({"measure": name, "then": old, "now": new, "moved": moved})
    return found


def _gates(whole: Fields, groups: Fields, untested: Fields, level: str, settings: Settings) -> list[Fields]:
    results = []
    for gate in settings.gates:
        parts: dict[str | None, Fields] = {None: whole}
        if gate.by:
            parts = {value: part["outcome"] for value, part in groups[gate.by].items()}
            parts |= dict.fromkeys(
                untested.get(gate.by, ()), bounds.outcome_of([0] * 6, None, settings.prices)
            )
        results += decisions.judge(gate, parts, whole, level, settings)
    return results


def _sums(fields: Fields, settings: Settings) -> Iterator[str]:
    if fields["outcome"] is None:
        return
    outcomes = {"outcome": fields["outcome"]}
    partitions = {f"groups.{column}": parts for column, parts in fields["groups"].items()}
    for where, parts in (partitions | {"classes": fields["classes"]}).items():
        found = {f"{where}.{value}.outcome": part["outcome"] for value, part in parts.items()}
        outcomes |= found
        if (
            parts
            and np.sum([each["cells"] for each in found.values()], 0).tolist() != fields["outcome"]["cells"]
        ):
            yield f"{where} does not add up to the outcome"
    for where, outcome in outcomes.items():
        kinds = np.array(outcome["clusters"] or [[0] * 7])
        if settings.clustered and (kinds[:, -1] @ kinds[:, :-1]).tolist() != outcome["cells"]:
            yield f"{where}.clusters does not add up to its cells"

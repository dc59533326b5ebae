"""Works a stored result out again from its stored counts, and names what differs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

import signoff
from signoff.metrics.core.counts import CountTable
from signoff.metrics.designs.outcome import Assessment, Counts, Outcome
from signoff.metrics.judging.drift import shifts
from signoff.report.study import steps
from signoff.report.study.cautions import cautions
from signoff.report.study.evidence import level
from signoff.report.study.findings import Findings

# Another release of SciPy may move the last digits of a bound.
_TOLERANCE = 1e-8
_EXACT = ("threshold", "abstain_from", "best_threshold")


def differences(stored: Any, expected: Any, where: str = "") -> Iterator[str]:
    stored, expected = to_jsonable_python([stored, expected], inf_nan_mode="strings")
    yield from _walk(stored, expected, where)


def _walk(stored: Any, expected: Any, where: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(expected, dict):
        for key in expected | stored:
            yield from _walk(stored.get(key), expected.get(key), f"{where}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(expected, list) and len(stored) == len(expected):
        for index, pair in enumerate(zip(stored, expected, strict=True)):
            yield from _walk(pair[0], pair[1], f"{where}[{index}]")
    elif stored != expected:
        close = isinstance(stored, float) and isinstance(expected, float) and not where.endswith(_EXACT)
        if not (close and math.isclose(stored, expected, rel_tol=_TOLERANCE, abs_tol=1e-15)):
            yield f"{where} is {stored!r:.70}, but should be {expected!r:.70}"


def from_counts(f: Findings, judged: CountTable | None, choosing: CountTable | None) -> Iterator[str]:
    """Without a table, it starts from the policy's stored cells."""
    config, prices, delta = f.settings, f.prices, f.settings.bounds.delta

    def again(part: Assessment, cells: tuple[int, ...] | None = None) -> Assessment:
        if part.outcome is None:
            return part
        outcome = Outcome.of(cells or part.outcome.cells, prices, part.outcome.clusters)
        positives, negatives = sum(outcome.cells[::2]), sum(outcome.cells[1::2])
        counts = replace(part.counts, rows=positives + negatives, positives=positives, negatives=negatives)
        return Assessment(counts, part.ranking, outcome, outcome.measures(prices, delta))

    cells = f.policy.counts(judged) if f.policy and judged is not None else None
    whole = again(f.whole, cells)
    groups = {
        column: {value: again(part) for value, part in parts.items()} for column, parts in f.groups.items()
    }
    expected: dict[str, Any] = {"model": config.model, "task": config.data.task, "groups": groups}
    expected |= {"counts": whole.counts, "outcome": whole.outcome, "measures": whole.measures}
    expected["classes"] = {value: again(part) for value, part in f.classes.items()}
    selection = f.choice.selection

    if judged is not None:
        expected["counts"] = Counts.of(judged, f.counts.dropped)
        expected["ranking"] = steps.assessor_for(config, f.policy).rank(judged, bool(config.data.cluster))
        expected |= steps.describe_judged(config, judged, whole.outcome)
    if choosing is not None:
        fixed = f.policy if f.basis.origin == "frozen" else steps.fixed_policy(config, config.policy)
        optimum, selection, policy = steps.choose(config, choosing, fixed)
        clusters = f.choice.outcome.clusters if f.choice.outcome else None
        outcome = Outcome.of(policy.counts(choosing), prices, clusters) if policy else None
        choice = steps.describe_choice(config, choosing, f.choice.counts.dropped, optimum, selection, outcome)
        expected |= {"optimum": optimum, "policy": policy, "choice": choice}
    if f.drift and whole.outcome:
        expected["drift"] = replace(
            f.drift, shifts=shifts(f.drift.freeze.outcome, whole.outcome, prices, delta)
        )

    expected["evidence"] = level(f.basis, config, selection)
    expected["gates"], expected["verdict"] = steps.judge(
        config, expected["evidence"], f.basis.draft, whole.outcome, groups, f.untested_groups
    )
    for name, value in expected.items():
        yield from differences(getattr(f, name), value, name)
    if f.provenance.versions.get("signoff") == signoff.__version__:  # another release may warn of more
        found, due = ([warning.code for warning in warnings] for warnings in (f.warnings, cautions(f)))
        yield from differences(found, due, "warnings")
    yield from _tallies_add_up(f)


def _tallies_add_up(f: Findings) -> Iterator[str]:
    if f.outcome is None:
        return
    partitions: dict[str, Mapping[str, Assessment]] = {
        f"groups.{name}": parts for name, parts in f.groups.items()
    }
    partitions |= {"classes": f.classes} if f.classes else {}
    outcomes = {"outcome": f.outcome}
    for where, parts in partitions.items():
        found = {f"{where}.{value}.outcome": part.outcome for value, part in parts.items() if part.outcome}
        outcomes |= found
        if np.sum([outcome.cells for outcome in found.values()], axis=0).tolist() != list(f.outcome.cells):
            yield f"{where} does not add up to the outcome"
    for where, outcome in outcomes.items():
        if outcome.clusters:
            kinds = np.array(outcome.clusters)
            if (kinds[:, :-1] * kinds[:, -1:]).sum(axis=0).tolist() != list(outcome.cells):
                yield f"{where}.clusters does not add up to its cells"
        elif f.settings.data.cluster:
            yield f"{where}.clusters is missing"


def from_data(stored: Findings, fresh: Findings) -> Iterator[str]:
    """What follows from the ledger is left to `from_counts`, since the ledger has moved on."""
    ledger_bound = {"digest", "issued", "provenance", "evidence", "verdict", "gates", "warnings", "basis"}
    for name in Findings.model_fields:
        if name not in ledger_bound:
            yield from differences(getattr(stored, name), getattr(fresh, name), name)
    yield from differences(stored.basis, replace(fresh.basis, history=stored.basis.history), "basis")

"""Tallies the original data again as format 1 did, for `verify --recompute`."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from statistics import NormalDist

import numpy as np

from signoff.inputs.dataset import ReadingRules, Split
from signoff.metrics.core.cases import Cases, Categories
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.groups import confusions, divide
from signoff.metrics.describe.paired_ranking import Ladder, paired_variances
from signoff.metrics.designs.outcome import Counts
from signoff.metrics.designs.sample import tally_clusters
from signoff.metrics.judging.copies import suspicious_matches
from signoff.report.record.canonical import Fields
from signoff.report.record.format1 import bounds, checks, decisions
from signoff.report.record.format1.settings import Settings, stored_policy
from signoff.report.record.intake import take_in
from signoff.report.study.findings import Findings, Provenance
from signoff.report.study.provenance import provenance, without_paths

_CONFUSIONS_LISTED = 10
_READING = ReadingRules(
    optional=(),
    baseline_on_data_grid=True,
    whole_ids=False,
    doubts_weights=False,
    doubts_tables=False,
    fills_merged_cells=False,
    mark_decides_encoding=False,
    folds_case=False,
)


def from_data(fields: Fields, f: Findings, config: Path) -> tuple[Iterator[str], Provenance]:
    """What the ledger showed is taken from the record, since the ledger has moved on."""
    run, _ = take_in(config, draft=f.basis.draft, rules=_READING)
    settings, policy = Settings(fields["settings"]), stored_policy(fields["policy"])
    dataset = run.dataset if policy else replace(run.dataset, test=None)
    origin = provenance(run.config, dataset, run.other_files)
    stated = {"settings": without_paths(run.config).model_dump(mode="json")}
    if changed := list(checks.differences(fields, stated)):
        return iter(changed), origin
    first, judged = dataset.first, dataset.test or dataset.first
    choosing = CountTable.of_cases(first.cases, settings.direction)
    table = CountTable.of_cases(judged.cases, settings.direction) if dataset.test else choosing

    def by_value(column: Categories) -> Fields:
        return {value: _assess(part, policy, settings) for value, part in divide(judged.cases, column)}

    groups = {name: by_value(column) for name, column in judged.cases.groups.items()}
    use = {"choosing_rows": _rows(first, choosing), "test_rows": dataset.test and _rows(judged, table)}
    if dataset.test:
        shared = {
            "ids": dataset.shared_ids,
            "clusters": dataset.shared_clusters,
            "same_counts": table.digest == choosing.digest,
        }
        use["overlap"] = shared | {
            "matching_scores": 0 if any(shared.values()) else suspicious_matches(choosing, table)
        }
    expected = _assess(judged.cases, policy, settings, judged.dropped) | {
        "basis": fields["basis"] | use,
        "labels": {"positive": dataset.positive, "negatives": dataset.negatives},
        "choice": fields["choice"]
        | _assess(first.cases, policy, settings, first.dropped)
        | {"measures": fields["choice"]["measures"]},
        "groups": groups,
        "untested_groups": {
            name: sorted(dataset.group_values[name] - set(parts)) for name, parts in groups.items()
        },
        "classes": by_value(judged.cases.truth) if judged.cases.truth and policy else {},
        "confusions": confusions(judged.cases, policy, _CONFUSIONS_LISTED) if policy else [],
        "comparison": settings.baseline and _comparison(fields, first, judged, table, settings),
    }
    if run.frozen:
        expected |= {"policy": run.frozen[0], "drift": fields["drift"] | {"freeze": run.frozen[1]}}
    found = [*checks.differences(fields, expected), *checks.from_counts(fields, f, table, choosing)]
    return iter(dict.fromkeys(found)), origin


def _rows(split: Split, table: CountTable) -> Fields:
    counted = {"rows": table.rows, "positives": table.positives, "counts": table.digest}
    return counted | {"signature": f"{table.signature:016x}", "ids": split.id_digest}


def _cells(cases: Cases, cells: np.ndarray, width: int) -> Fields:
    clusters = None if cases.clusters is None else tally_clusters(cases.clusters, cells, cases.counts, width)
    return {"cells": cases.count_by(cells, width).tolist(), "clusters": clusters}


def _assess(cases: Cases, policy: Policy | None, settings: Settings, dropped: int = 0) -> Fields:
    table = CountTable.of_cases(cases, settings.direction)
    part = {
        "counts": asdict(Counts.of(table, dropped)),
        "ranking": bounds.ranking(table, settings),
        "outcome": policy and _cells(cases, policy.cells(cases.scores, cases.positive), 6),
    }
    return checks.assessed(part, settings)


def _comparison(fields: Fields, first: Split, judged: Split, table: CountTable, settings: Settings) -> Fields:
    assert first.cases.baseline is not None and judged.cases.baseline is not None
    cases, own = judged.cases, stored_policy(fields["policy"])
    choosing, rival = (replace(cases, scores=cases.baseline) for cases in (first.cases, judged.cases))  # type: ignore[arg-type]
    policy = settings.stated(settings.baseline)
    if policy is None:
        chosen = decisions.select(CountTable.of_cases(choosing, settings.direction), settings)["chosen"]
        policy = chosen and chosen.policy
    other = CountTable.of_cases(rival, settings.direction)
    ap, auc = (
        {"difference": None if mine is None else mine - theirs}
        for mine, theirs in (
            (table.average_precision, other.average_precision or 0),
            (table.roc_auc, other.roc_auc or 0),
        )
    )
    if (
        auc["difference"] is not None
        and not settings.clustered
        and min(table.positives, table.negatives) >= 2
    ):
        _, spread = paired_variances(cases, Ladder.of(table), Ladder.of(other))
        auc |= _delong(auc["difference"], spread.variance, settings.alpha)
    found = {
        "policy": policy,
        "baseline": _assess(rival, policy, settings, judged.dropped),
        "average_precision": fields["comparison"]["average_precision"] | ap,
        "roc_auc": auc,
    }
    if policy and own:
        joint = own.cells(cases.scores, cases.positive) * np.int8(3) + policy.actions(rival.scores)
        found |= bounds.paired(_cells(cases, joint, 18), settings)
    return found


def _delong(difference: float, variance: float, alpha: float) -> Fields:
    if variance < 1e-30:
        return {}
    error = math.sqrt(variance)
    reach, z = NormalDist().inv_cdf(1 - alpha / 2) * error, difference / error
    lower, upper = max(difference - reach, -1.0), min(difference + reach, 1.0)
    return {"lower": lower, "upper": upper, "z": z, "p": math.erfc(abs(z) / math.sqrt(2))}

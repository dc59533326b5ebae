"""The warnings of a report, the gravest first. Each says what happened and what to do."""

from collections.abc import Iterator
from typing import TypeAlias

from signoff.metrics.outcome import Assessment
from signoff.report import numbers
from signoff.report.evidence import Reuse
from signoff.report.findings import Caution, Findings
from signoff.report.text import listed, plain, quoted, upper_first, user
from signoff.report.words import Words

Found: TypeAlias = Iterator[tuple[str, str]]
SMALL_GROUP = 30  # cases

REUSE: dict[Reuse, str] = {
    "chose-a-policy": "The judged rows were used earlier to choose a policy",
    "judged-another-policy": "The judged rows were already used to test another policy",
    "overlapped-before": "An earlier run found that the judged rows overlap the validation rows",
    "seen-under-other-gates": "These rows were seen earlier under other gates or bound settings",
}
SHIFT_NAMES = {
    "prevalence": "share of positives",
    "answered_if_right": "share of right answers given",
    "answered_if_wrong": "share of wrong answers given",
}


def cautions(findings: Findings) -> tuple[Caution, ...]:
    words = Words(findings)
    checks = (_evidence, _rows, _scores, _policy, _groups, _comparison, _drift, _calibration)
    return tuple(Caution(code, plain(text)) for check in checks for code, text in check(findings, words))


def overlap_found(findings: Findings) -> str:
    overlap = findings.basis.overlap
    shared = [
        numbers.counted(n, noun) for n, noun in ((overlap.ids, "id"), (overlap.clusters, "cluster")) if n
    ]
    how = f"share {listed(shared)}" if shared else "have the same scores and labels"
    return f"The validation and test rows {how}"


def _evidence(f: Findings, words: Words) -> Found:
    history, reason = f.basis.history, f.settings.data.reuse_reason
    if f.basis.overlap.found:
        yield "splits-overlap", f"{overlap_found(f)}. Test on rows that had no part in choosing the policy."
    if matches := f.basis.overlap.matching_scores:
        remedy = "Check that no row is in both splits" + (
            "." if f.settings.data.id else "; an id column would show it."
        )
        yield (
            "splits-share-scores",
            f"{matches:,} scores occur once in each split, too many for chance. {remedy}",
        )
    if history.reuse and reason:
        yield (
            "rows-seen-before",
            f"{REUSE[history.reuse]}. Reason given for using them again: {quoted(reason, 2000)}",
        )
    elif history.reuse:
        yield "rows-seen-before", f"{REUSE[history.reuse]}. Judge on fresh rows, or state a reuse_reason."
    if history.changed:
        changed = listed([name.replace("bounds", "bound settings") for name in history.changed])
        yield "changed-after-test", f"The {changed} were changed after these rows had been tested."
    if history.earlier_tests and f.basis.origin != "frozen":
        times = "once" if history.earlier_tests == 1 else f"{history.earlier_tests} times"
        yield (
            "tested-before",
            f"This model version was tested {times} before. Each try is another chance to pass by luck.",
        )
    elif history.earlier_tests:
        yield (
            "tested-before",
            (
                f"This model version has {numbers.counted(history.earlier_tests, 'earlier test')} on other "
                "rows; read them together."
            ),
        )


def _rows(f: Findings, words: Words) -> Found:
    splits = [(f.counts, words.judged_rows)]
    if f.basis.test_rows:
        splits.append((f.choice.counts, words.choosing_rows))
    if dropped := sum(counts.dropped for counts, _ in splits):
        total = dropped + sum(counts.rows for counts, _ in splits)
        yield (
            "rows-dropped",
            (
                f"{dropped:,} of {total:,} rows ({numbers.percent(dropped / total)}) had a missing "
                "value and were "
                "left out. Nothing here describes such rows."
            ),
        )
    for counts, name in splits:
        if not (counts.positives and counts.negatives):
            absent = words.negative if counts.positives else words.positive
            yield (
                "one-class",
                f"{upper_first(name)} hold no {absent}s, so they cannot show how the model treats any.",
            )


def _scores(f: Findings, words: Words) -> Found:
    auc = f.ranking.roc_auc.value
    if f.counts.distinct_scores == 1 and f.counts.rows > 1:
        yield "constant-score", "Every row has the same score, so no threshold can tell one from another."
    if f.counts.distinct_scores == 2 and f.score_range in ((0, 1), (-1, 1)):
        yield (
            "scores-look-like-decisions",
            (
                "The scores take only two whole values, like decisions. Give the model's raw scores, "
                "so that there are thresholds to choose from."
            ),
        )
    if auc is not None and auc < 0.5:
        yield (
            "auc-below-half",
            (
                f"The scores rank worse than chance (AUC {numbers.area(auc, 'lower')}). "
                "Check the direction and the labels; nothing was flipped."
            ),
        )


def _policy(f: Findings, words: Words) -> Found:
    if f.outcome is None:
        return
    for limit in f.settings.constraints:
        estimate = f.measures[limit.measure]
        # A chosen policy sits at its constraints, so only a miss beyond sampling noise is news.
        at_best = (
            estimate.bound("max" if limit.side == "min" else "min") if f.choice.selection else estimate.value
        )
        if not limit.met_by(at_best):
            observed = words.value(limit.measure, estimate.value, limit=limit)
            yield (
                "constraint-missed",
                (
                    f"The constraint {words.requirement(limit)} does not hold on {words.judged_rows}: "
                    f"it is {observed}."
                ),
            )
    name, cost = min(f.trivial_costs.items(), key=lambda item: item[1])
    if cost < f.outcome.total_cost:
        own, other = (words.per_case(total, f.counts.rows) for total in (f.outcome.total_cost, cost))
        yield (
            "costlier-than-trivial",
            (
                f"{upper_first(words.trivial(name))} would cost less than this policy: "
                f"{other} against {own} a case."
            ),
        )


def unserved(part: Assessment, whole: Findings) -> bool:
    """Never answered, while other cases are."""
    return bool(part.outcome and whole.outcome and whole.outcome.accepted and not part.outcome.accepted)


def backwards(part: Assessment) -> bool:
    """Ranked worse than chance, and not merely through having few cases."""
    auc = part.ranking.roc_auc
    return auc.value is not None and (auc.value if auc.upper is None else auc.upper) < 0.5


def never_caught(part: Assessment, whole: Findings) -> bool:
    """Every positive is cleared, in numbers that the overall miss rate does not explain."""
    own, overall = part.measures.get("miss_rate"), whole.measures.get("miss_rate")
    return bool(own and overall and own.value == 1 and (own.lower or 0) > (overall.upper or 1))


def _groups(f: Findings, words: Words) -> Found:
    served = "answered" if words.selective else "decided without review"
    for column, parts in f.groups.items():
        for code, clause, found in (
            ("group-unserved", f"no case is {served}", [v for v, p in parts.items() if unserved(p, f)]),
            (
                "group-backwards",
                "the scores rank worse than chance",
                [v for v, p in parts.items() if backwards(p)],
            ),
            ("group-missed", "every positive is missed", [v for v, p in parts.items() if never_caught(p, f)]),
        ):
            if found:
                found.sort(key=lambda value: -parts[value].counts.rows)
                named = [f"{quoted(v)} ({numbers.counted(parts[v].counts.rows, 'case')})" for v in found]
                yield (
                    code,
                    f"Where {user(column, 40)} is {listed(named, 3).replace(') and ', ') or ')}, {clause}.",
                )
    if found := [quoted(value) for value, part in f.classes.items() if unserved(part, f)]:
        yield (
            "class-unserved",
            f"No case is answered in {'class' if len(found) == 1 else 'classes'} {listed(found, 3)}.",
        )


def _comparison(f: Findings, words: Words) -> Found:
    if f.comparison is None or f.comparison.cost is None:
        return
    cost, ap = f.comparison.cost, f.comparison.average_precision.difference
    if (cost.difference or 0) > 0:
        shown = "" if (cost.lower or 0) > 0 else ", although chance could explain that"
        despite = " despite its higher average precision" if (ap or 0) > 0 else ""
        extra = words.money(numbers.amount(cost.difference))
        yield (
            "costlier-than-baseline",
            f"This model costs {extra} a case more than the baseline{despite}{shown}.",
        )


def shift_name(measure: str, words: Words) -> str:
    if measure == "prevalence" and words.selective:
        return "share of cases that the model gets right"
    return SHIFT_NAMES.get(measure) or words.name(measure)  # type: ignore[arg-type]


def _drift(f: Findings, words: Words) -> Found:
    if f.drift is None:
        return
    freeze = f.drift.freeze
    if (freeze.model, freeze.version) != (f.model.name, f.model.version):
        yield (
            "policy-from-other-model",
            (
                f"The policy was frozen for {user(freeze.model)} {user(freeze.version)}, "
                "not for this model version."
            ),
        )
    if moved := [shift_name(shift.measure, words) for shift in f.drift.shifts if shift.moved]:
        yield (
            "drift",
            (
                f"Since the freeze, the {listed(moved)} {'has' if len(moved) == 1 else 'have'} moved beyond "
                "the bounds."
            ),
        )


def _calibration(f: Findings, words: Words) -> Found:
    found = f.calibration
    # With few rows the isotonic fit finds miscalibration in noise alone.
    if (
        found
        and min(f.counts.positives, f.counts.negatives) >= 100
        and found.miscalibration > 0.1 * found.uncertainty
    ):
        yield (
            "miscalibrated",
            (
                "The scores are far from true probabilities. The policy does not rely on that, "
                "but do not read them as chances."
            ),
        )

"""The warnings of a report, the gravest first. Each says what happened and what to do."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from signoff.metrics.describe.groups import Flaw, flaw
from signoff.metrics.designs.outcome import Assessment
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.words import REUSE, Words
from signoff.report.study.findings import Caution, Findings
from signoff.report.text import listed, plain, quoted, upper_first, user

Found: TypeAlias = Iterator[tuple[str, str]]  # a code and its message


def cautions(findings: Findings) -> tuple[Caution, ...]:
    words = Words(findings)
    checks = (_overlap, _history, _rows, _scores, _policy, _groups, _comparison, _drift, _calibration)
    return tuple(Caution(code, plain(text)) for check in checks for code, text in check(findings, words))


def _overlap(f: Findings, words: Words) -> Found:
    if f.basis.overlap.found:
        yield "splits-overlap", f"{words.overlap()}. Test on rows that had no part in choosing the policy."
    if matches := f.basis.overlap.matching_scores:
        remedy = "Check that no row is in both" + (
            "" if f.settings.data.id else "; an id column would show it"
        )
        yield (
            "splits-share-scores",
            f"{matches:,} scores occur once in each split, too many for chance. {remedy}.",
        )


def _history(f: Findings, words: Words) -> Found:
    history, reason = f.basis.history, f.settings.data.reuse_reason
    if history.reuse:
        remedy = "Judge on fresh rows, or state a reuse_reason."
        if reason:
            remedy = f"Reason given for using them again: {quoted(reason, 2000)}"
        yield "rows-seen-before", f"{REUSE[history.reuse]}. {remedy}"
    if history.maybe_rescored:
        effect = "If so, each model tried on them was another chance to pass by luck."
        yield "rows-look-familiar", f"These look like the rows of an earlier run, with other scores. {effect}"
    if history.changed:
        yield "changed-after-test", f"The {words.changed()} changed after these rows had been tested."
    if times := history.earlier_tests:
        effect = "Each try is another chance to pass by luck."
        if f.basis.origin == "frozen":
            effect = "Read this report with the earlier ones, which `signoff history` lists."
        often = "once" if times == 1 else f"{times} times"
        yield "tested-before", f"This model version was tested {often} before. {effect}"


def _rows(f: Findings, words: Words) -> Found:
    splits = [(f.counts, words.judged_rows)]
    if f.basis.test_rows:
        splits.append((f.choice.counts, words.choosing_rows))
    if dropped := sum(counts.dropped for counts, _ in splits):
        total = dropped + sum(counts.rows for counts, _ in splits)
        share = f"{dropped:,} of {total:,} rows ({numbers.percent(dropped / total)})"
        yield "rows-dropped", f"Left out for a missing value: {share}. Nothing here describes such rows."
    for counts, name in splits:
        if not (counts.positives and counts.negatives):
            absent = words.negative if counts.positives else words.positive
            yield (
                "one-class",
                f"{upper_first(name)} hold no {absent}s, so they cannot show how any would fare.",
            )


def _scores(f: Findings, words: Words) -> Found:
    auc = f.ranking.roc_auc
    if f.counts.distinct_scores == 1 and f.counts.rows > 1:
        yield "constant-score", "Every row has the same score, so no threshold can tell one from another."
    if f.counts.distinct_scores == 2 and f.score_range in ((0, 1), (-1, 1)):
        remedy = "Give the model’s raw scores, so that there are thresholds to choose from."
        yield "scores-look-like-decisions", f"The scores take only two whole values, like decisions. {remedy}"
    if auc.value is not None and auc.value < 0.5:
        verdict = "no better" if (auc.upper or 0) >= 0.5 else "worse"
        remedy = "Check the score column, the direction and the labels; nothing was flipped."
        yield (
            "auc-below-half",
            f"The scores rank {verdict} than chance (AUC {numbers.area(auc.value)}). {remedy}",
        )


def _policy(f: Findings, words: Words) -> Found:
    if f.outcome is None:
        return
    for limit in f.settings.constraints:
        estimate = f.measures[limit.measure]
        # A chosen policy sits at its constraints, so only a miss beyond sampling noise is news.
        if not limit.met_by(estimate.at_best(limit.side) if f.choice.selection else estimate.value):
            observed = words.value(limit.measure, estimate.value, limit=limit)
            broken = f"The constraint {words.requirement(limit)} does not hold on {words.judged_rows}"
            yield "constraint-missed", f"{broken}: it is {observed}."
    name, cost = f.cheapest_trivial
    if cost < f.outcome.total_cost:
        own, other = (words.per_case(total, f.counts.rows) for total in (f.outcome.total_cost, cost))
        cheaper = f"{upper_first(words.trivial(name))} would cost less than this policy"
        yield "costlier-than-trivial", f"{cheaper}: {other} against {own} a case."


def _groups(f: Findings, words: Words) -> Found:
    clauses: dict[Flaw, str] = {
        "unserved": "no case is " + ("answered" if words.selective else "decided without review"),
        "backwards": "the scores rank worse than chance",
        "missed": "every positive is missed",
    }

    def flawed(prefix: str, column: str, parts: Mapping[str, Assessment]) -> Found:
        largest_first = sorted(parts.items(), key=lambda item: -item[1].counts.rows)
        for kind, clause in clauses.items():
            named = [
                f"{quoted(value)} ({counted(part.counts.rows, 'case')})"
                for value, part in largest_first
                if flaw(part, f.whole) == kind
            ]
            if named:
                yield f"{prefix}-{kind}", f"Where {column} is {listed(named, 3, 'or')}, {clause}."

    for column, parts in f.groups.items():
        yield from flawed("group", user(column, 40), parts)
        if values := [quoted(value) for value in f.untested_groups[column]]:
            where = f"{user(column, 40)} is {listed(values, 3, 'or')}"
            yield "group-untested", f"The data have cases where {where}, but none of them was judged."
    yield from flawed("class", "the true class", f.classes)


def _comparison(f: Findings, words: Words) -> Found:
    if f.comparison is None or f.comparison.cost is None:
        return
    cost, ap = f.comparison.cost, f.comparison.average_precision.difference
    if (cost.difference or 0) > 0:
        extra = (
            f"This model costs {words.money(numbers.amount(cost.difference))} a case more than "
            f"{words.baseline}"
        )
        despite = " despite its higher average precision" if (ap or 0) > 0 else ""
        doubt = "" if (cost.lower or 0) > 0 else ", although chance could explain that"
        yield "costlier-than-baseline", f"{extra}{despite}{doubt}."


def _drift(f: Findings, words: Words) -> Found:
    if f.drift is None:
        return
    freeze = f.drift.freeze
    if (freeze.model, freeze.version) != (f.model.name, f.model.version):
        frozen_for = f"{user(freeze.model)} {user(freeze.version)}"
        yield (
            "policy-from-other-model",
            f"The policy was frozen for {frozen_for}, not for this model version.",
        )
    if freeze.score != f.settings.data.score:
        columns = (
            f"frozen for the scores in {quoted(freeze.score)}, "
            f"but is applied to {quoted(f.settings.data.score)}"
        )
        yield "policy-for-other-score", f"The policy was {columns}. Check that both come from the same model."
    if moved := words.moved():
        yield "drift", moved


def _calibration(f: Findings, words: Words) -> Found:
    if f.calibration and f.calibration.far_off:
        effect = "The policy does not rely on that, but do not read them as chances."
        yield "miscalibrated", f"The scores are far from true probabilities. {effect}"

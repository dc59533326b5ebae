"""The warnings of a report, the gravest first, as codes and values. templates/messages has the words."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Literal, TypeAlias, get_args

from signoff.metrics.core.kinds import Kind
from signoff.metrics.describe.assessment import Assessment
from signoff.metrics.describe.groups import Flaw, RankedGroup
from signoff.report.study.conclusions import Conclusions, conclude
from signoff.report.study.judgement import Caution, Findings

Code: TypeAlias = Literal[
    "splits-overlap",
    "splits-share-scores",
    "rows-seen-before",
    "rows-look-familiar",
    "drawn-before",
    "cap-missing",
    "labels-missing",
    "rows-dropped",
    "pool-rows-dropped",
    "labels-uneven",
    "rows-repeated",
    "rows-related",
    "label-in-doubt",
    "nothing-cleared",
    "edge-on-score",
    "one-class",
    "constant-score",
    "scores-look-like-decisions",
    "auc-below-half",
    "constraint-missed",
    "acts-on-few",
    "costlier-than-trivial",
    "group-unserved",
    "group-backwards",
    "group-missed",
    "group-untested",
    "class-unserved",
    "class-backwards",
    "costlier-than-baseline",
    "baseline-lacks-rules",
    "policy-from-other-model",
    "policy-for-other-score",
    "drift",
    "miscalibrated",
]
_GROUP_CODES: dict[Flaw, Code] = {
    "unserved": "group-unserved",
    "backwards": "group-backwards",
    "missed": "group-missed",
}
_CLASS_CODES: dict[Flaw, Code] = {"unserved": "class-unserved", "backwards": "class-backwards"}
_BY_REASON: dict[str, Code] = {
    "repeated": "rows-repeated",
    "twin-files": "rows-repeated",
    "uneven": "labels-uneven",
    "uneven-group": "labels-uneven",
    "group-not-cleared": "nothing-cleared",
    "related": "rows-related",
    "two-truths": "label-in-doubt",
    "float32": "edge-on-score",
    "nothing-cleared": "nothing-cleared",
}
CODES: tuple[Code, ...] = get_args(Code)

_FEW = 0.1
_WEAK = 0.6  # an AUC. An interval that reaches beyond it shows only that the rows are few
_COVERS = {"coverage": (("coverage", "min"), ("abstain_rate", "max"))}
# The measures that say how much use a policy is, each with the gates by which a user accepts a low value.
_USES: dict[Kind, Mapping[str, tuple[tuple[str, str], ...]]] = {
    "threshold": {
        "recall": (("recall", "min"), ("miss_rate", "max"), ("f1", "min")),
        "specificity": (("specificity", "min"), ("false_positive_rate", "max")),
    },
    "band": _COVERS,
    "selective": _COVERS,
}


def cautions(f: Findings) -> tuple[Caution, ...]:
    """Return a sign-off's warnings."""
    c = conclude(f)
    checks = _violations(f), _history(f), _rows(f), _scores(f), _policy(f), _idleness(f, c), _groups(f, c)
    return tuple(chain(*checks, _comparison(f, c), _drift(f), _calibration(f)))


def _violations(f: Findings) -> Iterator[Caution]:
    """Yield the warnings that stand for assumptions, whose words they take."""
    for at, each in enumerate(f.assumptions):
        if each.reason == "overlap":
            yield Caution(
                "splits-share-scores" if f.basis.overlap.copied_scores else "splits-overlap",
                {"assumption": at},
            )
        elif each.code == "unseen" and each.status in ("violated", "excused"):
            yield Caution("rows-seen-before", {"assumption": at})
        elif each.reason in _BY_REASON and not f.is_by_choice(each):
            yield Caution(_BY_REASON[each.reason], {"assumption": at})


def _history(f: Findings) -> Iterator[Caution]:
    history = f.basis.history
    if history.maybe_rescored:
        yield Caution("rows-look-familiar")
    if history.idle_draws and not f.basis.draft:
        yield Caution("drawn-before")


def _rows(f: Findings) -> Iterator[Caution]:
    for key in f.settings.missing_caps:
        yield Caution("cap-missing", {"key": key})
    if f.drawn and f.drawn.unanswered:
        yield Caution("labels-missing")
    if f.drawn and f.drawn.dropped:
        yield Caution("pool-rows-dropped", {"dropped": f.drawn.dropped})
    splits = {"judged": f.counts} | ({"choosing": f.choice.counts} if f.basis.test_rows else {})
    if dropped := sum(counts.dropped for counts in splits.values()):
        total = dropped + sum(counts.rows for counts in splits.values())
        yield Caution("rows-dropped", {"dropped": dropped, "total": total, "share": dropped / total})
    for split, counts in splits.items():
        if not (counts.positives and counts.negatives) and not (f.drawn and split == "judged"):
            yield Caution(
                "one-class", {"split": split, "absent": "negative" if counts.positives else "positive"}
            )


def _scores(f: Findings) -> Iterator[Caution]:
    if not f.shows_scores:
        return
    auc = f.ranking.roc_auc
    if f.counts.distinct_scores == 1 and f.counts.rows > 1:
        yield Caution("constant-score")
    if f.counts.distinct_scores == 2 and f.score_range in ((0, 1), (-1, 1)):
        yield Caution("scores-look-like-decisions")
    is_below_half = auc.value is not None and auc.value < 0.5
    is_like_chance = auc.lower is not None and auc.upper is not None and auc.lower <= 0.5 < auc.upper < _WEAK
    is_ranking_shown = not (f.drawn or "roc_auc" in f.unknown)
    is_useless = f.ranking.backwards or (is_ranking_shown and (is_below_half or is_like_chance))
    if is_useless and not f.settings.scores_by_cost:
        yield Caution("auc-below-half")


def _policy(f: Findings) -> Iterator[Caution]:
    if f.outcome is None:
        return
    for index, limit in enumerate(f.settings.constraints):
        estimate = f.measures[limit.measure]
        # A chosen policy sits at its constraints, so only a miss beyond sampling noise is news.
        at_best = estimate.at_best(limit.side) if f.choice.selection or f.drawn else estimate.value
        if limit.measure not in f.unknown and not limit.met_by(at_best):
            yield Caution("constraint-missed", {"constraint": index})
    # In a drawn sample a few labels can carry the whole of either cost.
    if f.shows_cost and not f.drawn and min(f.trivial_costs.values()) < f.outcome.total_cost:
        yield Caution("costlier-than-trivial")


def _idleness(f: Findings, c: Conclusions) -> Iterator[Caution]:
    """Warn of a policy that acts on few cases, for which many gates are easy.

    The verdict itself speaks of a policy that is of no use at all.
    """
    if not (f.gates and f.settings.has_threshold and c.only_action is None):
        return
    limited = {(gate.measure, gate.side) for gate in f.settings.gates if not gate.is_difference}
    for name, floors in _USES[f.kind].items():
        value = f.measures[name].value
        if value is not None and value < _FEW and name not in f.unknown and limited.isdisjoint(floors):
            yield Caution("acts-on-few", {"measure": name})


def _groups(f: Findings, c: Conclusions) -> Iterator[Caution]:
    def flawed(
        codes: dict[Flaw, Code],
        parts: Mapping[str, Assessment],
        ranked: tuple[RankedGroup, ...],
        column: str | None,
    ) -> Iterator[Caution]:
        for flaw, code in codes.items():
            values = sorted(group.value for group in ranked if group.flaw == flaw)
            if values:
                largest_first = sorted(values, key=lambda value: -parts[value].counts.rows)
                yield Caution(code, {"column": column, "groups": largest_first})

    for column, parts in f.groups.items():
        yield from flawed(_GROUP_CODES, parts, c.groups[column], column)
        if f.untested_groups[column]:
            yield Caution("group-untested", {"column": column})
    yield from flawed(_CLASS_CODES, f.classes, c.classes, None)


def _comparison(f: Findings, c: Conclusions) -> Iterator[Caution]:
    if c.baseline and c.baseline.cost == "dearer":
        yield Caution("costlier-than-baseline")
    # A baseline of two values is a column of decisions, which may have the rules in it.
    is_bare_score = f.comparison is not None and f.comparison.baseline.counts.distinct_scores > 2
    if is_bare_score and f.shows_scores and f.shown_policy.action:
        yield Caution("baseline-lacks-rules")


def _drift(f: Findings) -> Iterator[Caution]:
    if f.drift is None:
        return
    freeze = f.drift.freeze
    if (freeze.model, freeze.version) != (f.model.name, f.model.version):
        yield Caution("policy-from-other-model")
    if f.shows_scores and freeze.score != f.settings.data.score:
        yield Caution("policy-for-other-score")
    if any(shift.moved for shift in f.drift.shifts):
        yield Caution("drift")


def _calibration(f: Findings) -> Iterator[Caution]:
    if f.calibration and f.calibration.far_off and not (f.drawn or f.unknown):
        yield Caution("miscalibrated")

"""Gates whose measure lies exactly on the limit, or is undefined. The rows are synthetic."""

from fractions import Fraction

import polars as pl
import pytest
from support.projects import rows

import signoff
from signoff.metrics.bounds.design import Stratified, Weighted
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cells import Action
from signoff.metrics.core.measures import RATES

FIXED = {"policy": {"threshold": 0.5}}
RIVAL = FIXED | {"baseline": {"score": "old", "threshold": 0.5}}


def cells(tp, fp, fn, tn):
    """Return rows that fill the cells so at a threshold of 0.5, each with a score of its own."""
    scores = [0.7] * (tp + fp) + [0.2] * (fn + tn)
    frame = pl.DataFrame({"score": scores, "label": [1] * tp + [0] * fp + [1] * fn + [0] * tn})
    return frame.with_columns(pl.col("score") + pl.int_range(pl.len()).shuffle(1) / 1e4)


def with_baseline(own, old):
    return own.sort("label").with_columns(old=old.sort("label")["score"])


@pytest.mark.parametrize(
    ("frame", "config", "gate", "value"),
    [
        (cells(30, 10, 10, 50), FIXED, "f1>=0.75", 0.75),
        (cells(40, 10, 10, 50), FIXED, "f1>=80%", 0.8),
        (cells(30, 10, 10, 50).with_columns(w=0.1), FIXED | {"data": {"weight": "w"}}, "f1>=0.75", 0.75),
        (cells(90, 10, 10, 90), FIXED | {"data": {"prevalence": 0.1}}, "precision>=0.5", 0.5),
        (cells(573, 0, 427, 50), FIXED, "recall>=57.3%", 0.573),
        (cells(4, 3, 0, 3), FIXED | {"costs": {"false_positive": 0.1}}, "cost<=0.03", 0.03),
        (
            with_baseline(cells(70, 30, 30, 70), cells(80, 20, 20, 80)),
            RIVAL,
            "precision>=-0.1 against baseline",
            -0.1,
        ),
        (
            with_baseline(cells(70, 30, 30, 70), cells(80, 20, 20, 80)),
            RIVAL,
            "f1>=-0.1 against baseline",
            -0.1,
        ),
        (
            with_baseline(cells(70, 30, 30, 70), cells(80, 20, 20, 80)),
            RIVAL,
            "recall>=-0.1 against baseline",
            -0.1,
        ),
        (
            with_baseline(
                *(
                    cells(k, 0, 100 - k, 100).with_columns(
                        score=pl.when(pl.col("label") == 0).then(0.4).otherwise("score")
                    )
                    for k in (70, 80)
                )
            ),
            RIVAL,
            "roc_auc>=-0.1 against baseline",
            -0.1,
        ),
        (
            pl.concat(
                [cells(k, 5, 100 - k, 50).with_columns(pl.col("score") + k / 1e7, site=k) for k in (70, 80)]
            ),
            FIXED | {"data": {"groups": ["site"]}},
            "recall<=0.1 between site",
            0.1,
        ),
    ],
)
def test_a_value_on_its_limit_does_not_miss_it(frame, config, gate, value):
    result = signoff.evaluate(frame, config | {"gate": [gate]})
    (judged,) = result.gates
    assert (judged.estimate.value, judged.is_missed, judged.result) == (value, False, "inconclusive")


@pytest.mark.parametrize("weight", [1, 0.1, 1 / 3])
@pytest.mark.parametrize(("reviewers", "most"), [(1, 0.1), (0.7, 0.19), (0.9, 0.13), (0.3, 0.31)])
def test_a_constraint_allows_a_policy_on_its_limit(weight, reviewers, most):
    """Of ten positives, the cheapest policy flags six, reviews three and clears one."""
    frame = pl.DataFrame(
        {"score": [0.9, 0.5, 0.5, 0.1, 0.1], "label": [1, 1, 0, 1, 0], "n": [6, 3, 20, 1, 70], "w": weight}
    )
    config = {
        "data": {"count": "n", "weight": "w"},
        "costs": {"abstain": 0.5},
        "review": {"recall": reviewers},
        "constraint": [{"measure": "miss_rate", "max": most}],
    }
    result = signoff.evaluate(frame, config)
    assert (result.outcome.cells, result.measures["miss_rate"].value) == ((6, 0, 3, 20, 1, 70), most)


def test_a_drawn_samples_value_is_rounded_once():
    for pool in range(100, 200):
        stratum = Stratum(
            cells=Action.FLAG.cells,
            actions=(Action.FLAG, Action.FLAG),
            chance=0.3,
            belief=None,
            rows=pool,
            positives=27,
            negatives=3,
            unanswered=0,
        )
        sample = CountedSample((27, 3, 0, 0, 0, 0), strata=(stratum,))
        assert Stratified(Weighted()).mean(sample, RATES["precision"].measure) == Fraction(9, 10)


@pytest.mark.parametrize("measure", ["precision", "npv", "recall", "specificity", "f1", "roc_auc"])
@pytest.mark.parametrize(
    "lacking",
    [{"old": 0.1}, {"old": 0.9}, {"score": 0.1}, {"score": 0.9}, {"label": 0}, {"label": 1}],
    ids=str,
)
def test_an_undefined_difference_gives_a_report_and_no_pass(tmp_path, measure, lacking):
    frame = rows(1, 200).with_columns(old=rows(2, 200)["score"], site=pl.int_range(200) % 2)
    gates = [f"{measure}>=-0.9 against baseline"] + [f"{measure}<=0.9 between site"] * (measure != "roc_auc")
    config = RIVAL | {"data": {"groups": ["site"], "positive": 1}, "gate": gates}
    # A draft is never stopped, so rows of one class or one action still get their page.
    stops = lacking == {"score": 0.9} or "label" in lacking
    changed = frame.with_columns(**lacking)
    result = signoff.evaluate({"validation": changed} if stops else changed, config, draft=stops)
    page = result.write(tmp_path, pdf=False)["report.html"].read_text("utf-8")
    for gate in result.gates:
        assert gate.estimate.value is not None or (
            gate.result == "inconclusive" and (stops or "is undefined" in page)
        )

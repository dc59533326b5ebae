"""What the ledger makes of a change of configuration, and what page 1 says of each change."""

import numpy as np
import polars as pl
import pytest
from support.projects import fixed, gate, pdf_pages, rows, with_ids

import signoff

CLASSES = {name: f"p_{name}" for name in "abc"}
ACCURATE = {"measure": "accuracy", "min": 0.5}
ROWS = with_ids(rows(1, 600, digits=9))
ONE_CORRECTED = ROWS.with_columns(
    label=pl.when(pl.col("id") == 0).then(1 - pl.col("label")).otherwise("label")
)
DATA = '[data]\nfile = "scores.csv"\nid = "id"\n'
UNTUNED = "taken not to have been tuned on"
IN_ADVANCE = "The limits were set before these rows were seen"


def classified(seed=1, logs=False, digits=9):
    """Synthetic outputs of a model of three classes. The seed changes the model, and not the labels."""
    truth = np.random.default_rng(0).integers(3, size=600)
    given = np.random.default_rng(seed).normal(size=(600, 3)) + 2 * np.eye(3)[truth]
    if not logs:
        given = np.exp(given) / np.exp(given).sum(1, keepdims=True)
    columns = dict(zip(CLASSES.values(), given.round(digits).T, strict=True))
    return with_ids(pl.DataFrame({"label": np.array(list(CLASSES))[truth], **columns}))


def priced(dear, error=1, **more):
    return {"costs": {"error": error, "confusion": {"a": {"b": dear}}, **more}}


@pytest.fixture
def judge(tmp_path):
    def run(frame, more=(), version="1", in_a_file=False, **data):
        config = {
            "model": {"name": "m", "version": version},
            "data": {"id": "id", "benchmark": True, "task": "multiclass", "probabilities": CLASSES, **data},
            "gate": [ACCURATE],
            **dict(more),
        }
        if in_a_file:
            frame.write_csv(tmp_path / "rows.csv")
            frame = tmp_path / "rows.csv"
        return signoff.evaluate(frame, config, ledger=tmp_path / "ledger.jsonl")

    return run


@pytest.mark.parametrize("first", [{}, priced(2)], ids=["no prices", "other prices"])
@pytest.mark.parametrize(
    ("outputs", "how"),
    [
        ({}, {}),
        ({}, {"version": "2"}),
        ({"digits": 1}, {}),
        ({"digits": 1}, {"version": "2", "in_a_file": True}),
        ({"logs": True}, {}),
        ({"logs": True}, {"version": "2", "in_a_file": True}),
    ],
)
def test_the_same_outputs_under_other_prices_are_another_policy(judge, first, outputs, how):
    frame, scale = classified(**outputs), {"scale": "log"} if "logs" in outputs else {}
    before = judge(frame, first, **how | scale | {"version": "1"})
    again = judge(frame, priced(9), **how | scale)
    assert (again.verdict, again.basis.history.reuse) == ("inconclusive", "judged-another-policy")
    assert judge(frame, first, **how | scale | {"version": "1"}).digest == before.digest
    excused = judge(frame, priced(9), reuse_reason="The price was mistyped.", **how | scale)
    assert (excused.verdict, excused.evidence) == ("pass", "prespecified")


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_new_model_may_come_with_new_prices(judge, version):
    judge(classified(), priced(2))
    result = judge(classified(2), priced(9), version)
    assert (result.verdict, result.evidence) == ("pass", "benchmark")


def test_prices_in_another_currency_give_the_same_answers(judge):
    judge(classified(), priced(3))
    result = judge(classified(), priced("0.3", "0.1"))
    assert (result.verdict, result.evidence) == ("pass", "prespecified")


ABSTAINS = {"policy": {"threshold": 0.45}, "costs": {"abstain": 0.3}}
GRADED = ROWS.with_columns(
    grade=pl.when(pl.col("label") == 1)
    .then(pl.lit("right"))
    .otherwise(pl.when(pl.col("id") % 2 == 0).then(pl.lit("partly")).otherwise(pl.lit("wrong")))
)
BY_GRADE = {"task": "selective", "probabilities": None, "correct": "grade"}


@pytest.mark.parametrize(
    ("frame", "more", "first", "second", "code"),
    [
        (classified(), ABSTAINS, {}, {"scale": "log"}, "judged-another-policy"),
        (
            classified(),
            {},
            {"probabilities": CLASSES | {"a": "p_b", "b": "p_a"}},
            {},
            "judged-another-policy",
        ),
        (
            ROWS.with_columns(
                said=(pl.col("score") > 0.5).cast(int), score=(pl.col("score") - 0.5).abs() + 0.5
            ),
            {"policy": {"threshold": 0.6}, "gate": [{"measure": "recall", "min": 0.5}]},
            {"task": "binary", "probabilities": None},
            {"task": "binary", "probabilities": None, "prediction": "said"},
            "judged-another-policy",
        ),
        (
            GRADED,
            ABSTAINS,
            BY_GRADE | {"positive": "right", "negative": ["partly", "wrong"]},
            BY_GRADE | {"positive": ["right", "partly"], "negative": "wrong"},
            "rows-changed",
        ),
    ],
    ids=["scale", "columns", "prediction", "what is right"],
)
def test_no_other_reading_of_the_same_outputs_is_a_new_model(judge, frame, more, first, second, code):
    judge(frame, more, **first)
    result = judge(frame, more, **second)
    assert (result.evidence, result.basis.history.reuse) == ("exploratory", code)


def test_a_reason_leaves_the_assumption_of_a_benchmark(judge):
    judge(classified(), {"gate": [ACCURATE | {"min": 0.6}]})
    excused = judge(classified(2), version="2", reuse_reason="The committee agreed.")
    for result in (excused, judge(classified(3), version="3")):
        assert [each.status for each in result.assumptions if UNTUNED in each.message] == ["assumed"]
        assert UNTUNED in " ".join(str(result).split())


def first_page(project, config):
    ran = project.report(config, pdf=True)
    return ran.status, " ".join(pdf_pages(project.path / "out/report.pdf")[0].split())


def test_page_1_says_all_that_changed_under_a_reason_and_keeps_saying_it(project):
    data, kept = DATA + "benchmark = true\n", fixed(0.5) + gate("recall", "min", 0.7)
    gates = gate("recall", "min", 0.75) + gate("precision", "min", 0.99)
    assert project.data(scores=ROWS).report(data + fixed(0.5) + gates).status == 1
    project.data(scores=ONE_CORRECTED)
    reason = 'reuse_reason = "One label was corrected."\n'
    for config in (data + reason + kept, data + kept + gate("specificity", "min", 0.5)):
        status, page = first_page(project, config)
        assert status == 0 and IN_ADVANCE not in page and "other scores" not in page
        for words in (
            "precision ≥ 99%, which had failed, was dropped",
            "recall ≥ 75% was eased to recall ≥ 70%",
            "some rows, or their scores, labels or groups, changed",
            "One label was corrected.",
            UNTUNED,
        ):
            assert words in page


def test_a_target_that_was_dropped_under_a_reason_is_named(tmp_path):
    def run(names, **data):
        targets = [{"name": name, "score": name, "label": "label"} for name in names]
        config = {"target": targets, "policy": {"threshold": 0.5}, "data": {"id": "id", **data}}
        frame = ROWS.with_columns(a="score", b=pl.col("score") + 0.01, c=pl.col("score") / 2)
        gates = {"gate": [{"measure": "recall", "min": 0.7}]}
        return signoff.evaluate(frame, config | gates, ledger=tmp_path / "ledger")

    run("abc")
    said = " ".join(str(run("ab", reuse_reason="It is out of scope.")).split())
    assert "recall ≥ 70% for c, which had failed, was dropped" in said


def test_limits_are_not_said_to_be_set_in_advance_once_a_gate_was_added(project):
    first = DATA + fixed(0.5) + gate("recall", "min", 0.7)
    assert IN_ADVANCE in project.data(scores=ROWS).report(first).html
    ran = project.report(first + gate("precision", "min", 0.5))
    assert ran.status == 0 and "a gate was added or tightened" in ran.html
    assert IN_ADVANCE not in ran.html and "fixed before these rows were seen" not in ran.html


@pytest.mark.parametrize("left", [590, 400, 200])
@pytest.mark.parametrize("shift", [0, 0.001])
def test_rows_that_were_removed_are_not_taken_for_another_model(tmp_path, left, shift):
    def run(frame, **data):
        config = {"data": {"id": "id", **data}, "policy": {"threshold": 0.5}, "gate": ["recall>=0.6"]}
        return signoff.evaluate(frame, config, ledger=tmp_path / "ledger")

    run(ROWS)
    fewer = ROWS[:left].with_columns(pl.col("score") + shift)
    said = " ".join(str(run(fewer, reuse_reason="Those were staff accounts.")).split())
    assert "some rows were removed" in said
    assert ("the model gave other scores" in said) == bool(shift)

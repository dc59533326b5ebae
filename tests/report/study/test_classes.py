"""Recall and precision for each class of a selective task."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from support.projects import ONE_FILE, fixed, gate, state

import signoff

DATA = {"task": "selective", "prediction": "answer"}
SELECTIVE = ONE_FILE + 'task = "selective"\nprediction = "answer"\n[costs]\nabstain = 0.2\n' + fixed(0.2)


def routed(seed, classes=4, size=3000):
    rng = np.random.default_rng(seed)
    truth, score = rng.integers(classes, size=size), rng.random(size)
    answer = np.where(
        rng.random(size) < 0.3 * (1 - score) * (1 + (truth == 0)), rng.integers(classes, size=size), truth
    )
    names = np.array([f"c{at:02}" for at in range(classes)])
    return pl.DataFrame(
        {"score": score, "label": names[truth], "answer": names[answer], "w": rng.uniform(1, 3, size)}
    )


def evaluated(data, *gates, policy=True, **more):
    config = {"data": DATA | more, "costs": {"abstain": 0.2}, "gate": gates}
    return signoff.evaluate(data, config | ({"policy": {"threshold": 0.2}} if policy else {}))


@pytest.mark.parametrize("weight", [False, "w"])
def test_measures_and_the_picture_match_scikit_learn(weight):
    frame = routed(1)
    result, said = evaluated(frame, weight=weight), np.where(frame["score"] >= 0.2, frame["answer"], "none")
    names, weights = sorted(result.classes), frame["w"] if weight else None
    expected = precision_recall_fscore_support(frame["label"], said, labels=names, sample_weight=weights)
    for name, values in zip(("precision", "recall"), expected, strict=False):
        assert [result.classes[each].measures[name].value for each in names] == pytest.approx(values)
    counts = confusion_matrix(frame["label"], said, labels=[*names, "other", "none"])[:4]
    assert np.array_equal(result.picture.counts, counts)


def test_the_worst_class_decides_and_is_named(project):
    project.data(scores=routed(1))
    ran = project.report(SELECTIVE + gate("recall", "min", 0.72) + 'by = "label"\n')
    assert (state(ran), "Recall for the class “c00”" in ran.out) == ((1, "prespecified", "fail"), True)
    assert "What each class is taken for" in ran.html
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


def test_precision_is_gated_on_the_answers_that_name_the_class():
    result = evaluated(routed(1), "precision>=0.8 by label")
    assert {each.group: each.estimate for each in result.gates} == {
        name: part.measures["precision"] for name, part in result.classes.items()
    }
    assert result.verdict == "pass"


def test_a_class_that_is_never_answered_or_never_tested_leaves_its_gate_open():
    unanswered = routed(1).with_columns(score=pl.col("score") * (pl.col("answer") != "c01"))
    assert evaluated(unanswered, "precision>=0.5 by label").verdict == "inconclusive"
    untested = {"validation": routed(1), "test": routed(2).filter(pl.col("label") != "c02")}
    assert evaluated(untested, "recall>=0.5 by label").verdict == "inconclusive"


def test_the_choice_makes_room_for_every_class():
    data = {"validation": routed(1), "test": routed(2)}
    result = evaluated(data, "recall>=0.7 by label", policy=False)
    assert result.policy.threshold < evaluated(data, policy=False).policy.threshold
    assert (result.verdict, result.choice.selection.is_aimed) == ("pass", True)


def test_many_classes_keep_the_picture_small():
    picture = evaluated(routed(1, classes=40)).picture
    assert (len(picture.classes), "c00" in picture.classes) == (12, True)
    assert [sum(row) for row in picture.shares] == pytest.approx([1] * 12)


@pytest.mark.parametrize(
    ("written", "more", "said"),
    [
        ("recall>=0.5", {}, 'by = "label"'),
        ("risk<=0.5 by label", {"prediction": None, "correct": "w"}, "needs prediction or probabilities"),
    ],
)
def test_a_class_gate_without_its_classes_is_refused(written, more, said):
    with pytest.raises(signoff.ConfigError, match=said):
        evaluated(routed(1), written, **more)


def test_coverage_by_class_is_not_guaranteed_when_only_answers_have_labels():
    frame = routed(1).with_columns(label=pl.when(pl.col("score") >= 0.2).then("label"))
    result = signoff.evaluate(
        frame, {"data": DATA | {"missing": "random"}, "costs": {"abstain": 0.2}, "policy": {"threshold": 0.2}}
    )
    assert result.measures["coverage"].holds  # the unlabelled rows count in it
    assert [each.measures["coverage"].holds for each in result.classes.values()] == [False] * 4


def test_a_check_judges_a_class_on_its_labelled_rows_alone(tmp_path):
    def shy(seed):
        """The rare class gets low scores, and its unanswered rows are taken for the other."""
        rng = np.random.default_rng(seed)
        rare = rng.random(3000) < 0.1
        score = rng.random(3000) * np.where(rare, 0.33, 1)
        truth, answer = (np.where(each, "b", "a") for each in (rare, rare & (score > 0.2)))
        return pl.DataFrame({"score": score, "label": truth, "answer": answer})

    config = {
        "data": DATA | {"missing": "random"},
        "costs": {"abstain": 0.2},
        "gate": ["coverage>=0.6 by label"],
    }
    signoff.evaluate(shy(1), config | {"policy": {"threshold": 0.2}}).write(tmp_path, pdf=False)
    labelled_from = [0, 1, 3000]
    frames = (
        shy(2).with_columns(label=pl.when(pl.int_range(3000) >= n).then("label")) for n in labelled_from
    )
    statuses = [signoff.check(frame, config, policy=tmp_path, period="x").status for frame in frames]
    assert statuses == ["breached", "breached", "unlabelled"]

"""Labels in any letter case, ignored and missing values, top labels, logits and the words for splits."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest
from scipy.special import log_softmax, softmax
from support.reading import pairs, read, refusal, saved, tallied

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.rows.load import count_test_cases

MODEL = {"model": {"name": "m", "version": "1"}}
GRADED = {"task": "selective", "correct": "label"}
ANSWERS = {"task": "selective", "prediction": "p"}


def labelled(labels: list[Any], **columns: list[Any]) -> dict[str, list[Any]]:
    return {"score": [0.5] * len(labels), "label": labels, **columns}


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        (["Yes", "yes", "NO", "no"], {"positive": "YES"}, [1, 1, 0, 0]),
        (["a", "A", "b", "B"], {"positive": "a", "negative": ["A", "b"]}, [1, 0, 0, 0]),
        (["mild", "ok", "Severe"], {"positive": ["mild", "severe"]}, [1, 0, 1]),
        ([0, 1, 2.0], {"positive": [1, 2]}, [0, 1, 1]),
        (["C", "I", "c"], GRADED | {"positive": "C"}, [1, 0, 1]),
        (["C", "I", "P"], GRADED | {"positive": "C", "negative": ["I", "P"]}, [1, 0, 0]),
        ([1, 0], GRADED | {"positive": 0}, [0, 1]),
        ([1.0, -100.0, 0.0], {"ignore": -100}, [1, 0]),
        (["1", "Skip", "0", "NA"], {"ignore": ["skip", "NA"]}, [1, 0]),
    ],
)
def test_classes(labels: list[Any], settings: dict[str, Any], expected: list[int]) -> None:
    assert read(labelled(labels), **settings).first.cases.positive.tolist() == expected


@pytest.mark.parametrize("settings", [{}, {"positive": 1}, GRADED])
@pytest.mark.parametrize("marker", [-100, 255, "unknown"])
def test_no_advice_makes_a_marker_negative(marker: object, settings: dict[str, Any]) -> None:
    message = refusal(labelled([1, 0, marker, marker]), **settings)
    assert f"row 3 ('{marker}')" in message
    assert "`ignore`" in message
    assert "`negative`" not in message


@pytest.mark.parametrize("settings", [{}, {"positive": 1}, GRADED])
def test_soft_labels_get_their_own_advice(settings: dict[str, Any]) -> None:
    for labels in ([1, 0, 0.8, 0.4], [1, *np.linspace(0.01, 0.99, 10_001)]):
        message = refusal(labelled(labels), **settings)
        assert "soft labels" in message
        assert "`negative`" not in message


def test_rows_left_out_are_counted_and_never_checked(tmp_path: Path) -> None:
    text = "score,label,id,part\n0.9,1,1,VAL\n,-100,1,dev\nx,7,1,train\n0.2,0,2,Holdout\n0.1,-100,2,holdout\n"
    settings = {"file": "a.csv", "split": "part", "id": "id", "ignore": [-100]}
    saved(tmp_path, text)
    dataset = read(base=tmp_path, **settings)
    assert (pairs(dataset), dataset.first.records, dataset.first.dropped) == ([(0.9, True)], 2, 0)
    assert dataset.notes == (
        "1 training row left out.",
        "1 validation row left out for a label in ignore: '-100'.",
        "1 test row left out for a label in ignore: '-100'.",
    )
    assert count_test_cases(check_config(MODEL | {"data": settings}), tmp_path) == dataset.test.size == 1


def test_test_and_holdout_rows_are_not_pooled() -> None:
    assert "both test and holdout" in refusal(labelled([1] * 3, p=["val", "test", "holdout"]), split="p")


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64, pl.String])
def test_more_spellings_of_missing(kind: type[pl.DataType]) -> None:
    data = {
        "score": pl.Series([0.5, -999.9, 0.5, 0.5]).cast(kind),
        "label": ["1", "1", "TBD", "0"],
        "g": [1, 1, 1, -1],
        "id": [-1, 2, 3, 4],
    }
    settings: dict[str, Any] = {"missing_values": [Decimal("-999.90"), "tbd", -1], "groups": "g", "id": "id"}
    split = read(data, missing="drop", **settings).first
    assert (list(tallied(split)), split.dropped) == ([(0.5, True, "1"), (0.5, False, "(missing)")], 2)
    assert "is missing: row 2" in refusal(data, **settings)


def test_predictions_match_in_any_letter_case() -> None:
    data = labelled(["cat", "dog", "Dog", "dog"], p=["Cat", "dog", "DOG", "CAT"])
    cases = read(data, **ANSWERS).first.cases
    assert (cases.positive.tolist(), cases.truth.values) == ([True, True, True, False], ("Dog", "cat"))
    many = labelled([f"a{at}" for at in range(1001)], p=[f"A{at}" for at in range(1001)])
    assert read(many, **ANSWERS).first.cases.positive.all()
    by_class = labelled(["Cat"], a=[0.9], b=[0.1])
    assert pairs(read(by_class, task="selective", probabilities={"cat": "a", "dog": "b"})) == [(0.9, True)]


def test_letters_that_both_columns_tell_apart_are_not_merged() -> None:
    assert "differ only in letter case" in refusal(labelled(["a", "A", "a"], p=["a", "A", "A"]), **ANSWERS)
    data = labelled(["A"], small=[0.9], capital=[0.1])
    assert pairs(read(data, task="selective", probabilities={"a": "small", "A": "capital"})) == [(0.9, False)]


def test_the_top_label_gives_the_positive_probability() -> None:
    data = {
        "score": [0.9, 0.7, 0.3, 0.6],
        "label": ["spam", "ham", "ham", "ham"],
        "p": ["SPAM", "ham", "spam", None],
    }
    dataset = read(data, prediction="p", positive="spam", missing="drop")
    assert pairs(dataset) == [(0.9, True), (0.3, False), (0.3, False)]
    assert np.isnan(dataset.first.left_out.cases.scores).all()
    assert pairs(read({"score": [0.75], "label": [0], "p": [False]}, prediction="p")) == [(0.25, False)]


@pytest.mark.parametrize(
    ("columns", "settings", "words"),
    [
        ({"p": ["LABEL_1", "LABEL_0"]}, {}, "Code both columns alike"),
        ({"score": [0.9, 0.2]}, {}, "seems to be the probability of the positive class"),
        ({"score": [3.0, 0.7]}, {}, "is not a probability"),
        ({}, {"positive": 1, "negative": [0, 2]}, "more than two classes"),
    ],
)
def test_top_labels_that_cannot_be_used(columns: dict, settings: dict, words: str) -> None:
    assert words in refusal(
        {"score": [0.9, 0.8], "label": [1, 0], "p": [1, 0]} | columns, prediction="p", **settings
    )


def test_logits_and_log_probabilities() -> None:
    logits = np.random.default_rng(0).normal(0, 3, (50, 3)) + 1000
    logits[0, 1] = -np.inf
    settings: dict[str, Any] = {
        "task": "selective",
        "probabilities": {str(at): f"z[{at}]" for at in range(3)},
    }
    for given in (logits, log_softmax(logits, 1)):
        cases = read({"z": given, "label": [0] * 50}, scale="log", **settings).first.cases
        assert cases.scores == pytest.approx(softmax(logits, 1).max(1), rel=1e-12)
        assert cases.positive.tolist() == (logits.argmax(1) == 0).tolist()
    assert 'scale = "log"' in refusal({"z": logits, "label": [0] * 50}, **settings)
    assert "every other class" in refusal(
        {"z": np.full((1, 3), -np.inf), "label": [0]}, scale="log", **settings
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"scale": "log"}, 'data.scale: "log" applies only to probabilities'),
        ({"positive": []}, "data.positive: must be a class, or a list of classes"),
        ({"positive": [1, 2], "ignore": 2}, "data.ignore: lists the positive class '2'"),
        (ANSWERS | {"positive": 1}, "data.positive: in a selective task"),
        ({"file": []}, "data.file: must be a path, a list of paths"),
        ({"file": {"scores": 1, "labels": "a"}}, "data.file.scores: must be a path"),
        ({"file": {"scores": "a"}}, "data.file.labels: is required"),
    ],
)
def test_faults_in_these_keys(data: dict[str, Any], words: str) -> None:
    with pytest.raises(ConfigError) as caught:
        check_config(MODEL | {"data": data})
    assert words in str(caught.value)

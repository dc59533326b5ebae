"""Several targets, each with its own answers, from one read of the rows."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.reading import saved

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.file import check_config
from signoff.inputs.rows.load import read_dataset
from signoff.inputs.rows.targets import Shared, target_columns

ROWS = "s,y,p,q,ok,cat,dog\n0.9,cat,cat,dog,0,0.3,0.7\n0.6,dog,cat,dog,0,0.4,0.6\n0.7,dog,dog,cat,1,0.8,0.2\n"


def selective(*targets, **data):
    model, costs = {"name": "m", "version": "1"}, {"abstain": 0.2}
    return check_config(
        {"model": model, "data": {"task": "selective"} | data, "costs": costs, "target": targets}
    )


def cases_of(config, path):
    own = config.by_target()
    with closing(Shared(own.values())) as shared:
        return {
            name: read_dataset(each, Path(), path, shared=shared).first.cases for name, each in own.items()
        }


def test_each_target_names_its_own_answers_or_inherits_them(tmp_path):
    config = selective(
        {"name": "inherits", "score": "s", "label": "y"},
        {"name": "predicts", "score": "s", "label": "y", "prediction": "q"},
        {"name": "graded", "score": "s", "correct": "ok"},
        {"name": "chances", "label": "y", "probabilities": {"cat": "cat", "dog": "dog"}},
        prediction="p",
    )
    found = cases_of(config, saved(tmp_path, ROWS))
    assert {name: cases.positive.tolist() for name, cases in found.items()} == {
        "inherits": [True, False, True],
        "predicts": [False, True, False],
        "graded": [False, False, True],
        "chances": [False, True, False],
    }
    assert found["chances"].scores.tolist() == [0.7, 0.6, 0.8]


def test_a_target_may_call_its_blank_label_negative(tmp_path):
    target = {"name": "spam", "score": "s", "label": "y", "positive": "x", "negative": [""]}
    config = check_config({"model": {"name": "m", "version": "1"}, "target": [target]})
    found = cases_of(config, saved(tmp_path, "s,y\n0.9,x\n0.2,\n"))
    assert found["spam"].positive.tolist() == [True, False]


def test_a_binary_target_may_score_its_predicted_class(tmp_path):
    targets = [{"name": name, "score": "s", "label": "y", "prediction": name} for name in "pq"]
    config = check_config(
        {"model": {"name": "m", "version": "1"}, "data": {"positive": "cat"}, "target": targets}
    )
    found = cases_of(config, saved(tmp_path, ROWS))
    assert [found[name].scores.tolist() for name in "pq"] == [[0.9, 0.6, 0.3], [0.1, 0.4, 0.7]]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"correct": "ok"}, "score: is required"),
        ({"score": "s", "prediction": "p"}, "label: is required"),
        ({"score": "s", "label": "y"}, "exactly one of"),
        ({"score": "s", "correct": "ok", "prediction": "p"}, "exactly one of.*for the target 'a'"),
    ],
)
def test_a_target_needs_the_columns_of_its_task(target, said):
    with pytest.raises(ConfigError, match=said):
        selective({"name": "a"} | target)


def test_a_matrix_of_labels_says_which_answers_were_right():
    scores, right = np.array([[0.1, 0.2]]), np.array([[1, 0]])
    config = selective(*({"name": name, "score": name, "correct": f"{name} ok"} for name in "ab"))
    found = {name: column.item() for name, column in target_columns(config, scores, right).items()}
    assert found == {"a": 0.1, "b": 0.2, "a ok": 1, "b ok": 0}
    with pytest.raises(DataError, match="its own column names"):
        target_columns(
            selective(*({"name": name, "score": name} for name in "ab"), correct="ok"), scores, right
        )

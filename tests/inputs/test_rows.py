import hashlib
import math
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest
from support.reading import pairs, read, refusal, saved, tallied

from signoff.inputs.columns.grid import snap
from signoff.inputs.formats import frames
from signoff.inputs.rows import merge
from signoff.metrics.core.cases import Direction


def labelled(labels: list[Any], **columns: list[Any]) -> dict[str, list[Any]]:
    return {"score": [0.5] * len(labels), "label": labels, **columns}


@pytest.mark.parametrize(
    ("labels", "settings", "positive", "expected"),
    [
        (["1.0", "0", "1"], {}, "1", [1, 0, 1]),
        ([-1, 1], {}, "1", [0, 1]),
        (["TRUE", "false", "True"], {}, "true", [1, 0, 1]),
        ([True, False], {"positive": 0}, "0", [0, 1]),
        ([0, 0], {}, "1", [0, 0]),
        (["ok", "ok"], {"positive": "bad", "negative": "ok"}, "bad", [0, 0]),
        (["NA", "EU"], {"positive": "NA"}, "NA", [1, 0]),
        (["a", "b", "c"], {"positive": "b", "negative": ["a", "c"]}, "b", [0, 1, 0]),
        (["01", "1"], {"positive": "01"}, "01", [1, 0]),
        (["e\u0301", "\u00e9", "x"], {"positive": "\u00e9"}, "\u00e9", [1, 1, 0]),
        (["Yes", "no", "1"], {"task": "selective", "correct": "label"}, None, [1, 0, 1]),
    ],
)
def test_labels(labels: list[Any], settings: dict[str, Any], positive: str, expected: list[int]) -> None:
    dataset = read(labelled(labels), **settings)
    assert (dataset.positive, dataset.first.cases.positive.tolist()) == (positive, expected)


@pytest.mark.parametrize(
    ("labels", "settings", "words"),
    [
        (["yes", "no"], {}, "Set `positive`"),
        ([1, 2], {}, "Set `positive`"),
        ([-1, 0, 1], {}, "Set `positive`"),
        ([0, 1], {"positive": 2}, "never has the positive class '2'"),
        (["EU", "NA"], {"positive": "EU"}, "If 'NA' is a class"),
        (["bad", "ok", "ok", "fine"], {"positive": "bad"}, "negative: row 4 ('fine')."),
        (["bad", "ok"], {"positive": "bad", "negative": "fine"}, "row 2 ('ok')"),
        ([1, 0, 2], {"task": "selective", "correct": "label"}, "neither right nor wrong: row 3"),
        ([1, 0], {"score": "label"}, "named for both"),
    ],
)
def test_bad_labels(labels: list[Any], settings: dict[str, Any], words: str) -> None:
    assert words in refusal(labelled(labels), **settings)


def test_labels_are_judged_across_both_splits() -> None:
    dataset = read({"validation": labelled(["ok"]), "test": labelled(["bad"])}, positive="bad")
    assert (pairs(dataset), dataset.negatives) == ([(0.5, False)], ("ok",))
    splits = {"validation": labelled(["ok", "ok", "bad"]), "test": labelled(["bad", "fine"])}
    assert refusal(splits, positive="bad").startswith("the test data")


def test_predictions() -> None:
    settings: dict[str, Any] = {"task": "selective", "prediction": "p"}
    dataset = read(labelled([1, 2, 2], p=[1.0, 2.0, 3.0]), **settings)
    assert tallied(dataset.first).keys() == {
        (0.5, True, "1", "1"),
        (0.5, True, "2", "2"),
        (0.5, False, "2", "3"),
    }
    assert "count as wrong: '3'" in dataset.notes[0]
    assert pairs(read(labelled([1, 0], p=[True, True]), **settings)) == [(0.5, True), (0.5, False)]
    assert pairs(read(labelled(["cat"], p=["dog"]), **settings)) == [(0.5, False)]
    for labels, predictions in [(["cat", "dog"], [0, 1]), ([-1, 1], [0, 1])]:
        assert "Code the classes alike" in refusal(labelled(labels, p=predictions), **settings)
    many = read(labelled(list(range(1001)), p=[*range(1000), 0]), **settings).first.cases
    assert (many.truth, many.positive.sum()) == (None, 1000)


def test_probabilities() -> None:
    data = {"label": ["a", "b", "b"], "pa": [0.5, 0.5, -0.0005], "pb": [0.5, 0.5, 1.0005]}
    settings: dict[str, Any] = {"task": "selective", "probabilities": {"b": "pb", "a": "pa"}}
    expected = {(0.5, True, "a", "a"), (0.5, False, "b", "a"), (1.0005, True, "b", "b")}
    assert tallied(read(data, **settings).first).keys() == expected
    assert "no probability: row 3 ('c')" in refusal(data | {"label": ["a", "b", "c"]}, **settings)
    assert "not a probability: row 2" in refusal(data | {"pa": [0.5, -0.01, 0]}, **settings)
    assert read(data | {"pa": [0.5, None, 0]}, missing="drop", **settings).first.dropped == 1


def test_a_thousand_classes(tmp_path: Path) -> None:
    matrix = np.random.default_rng(0).random((20, 1000))
    labels = np.where(np.arange(20) < 15, matrix.argmax(1), matrix.argmin(1))
    pl.DataFrame(matrix).with_columns(label=labels).write_csv(tmp_path / "a.csv")
    classes = {str(at): f"column_{at}" for at in range(1000)}
    dataset = read(tmp_path / "a.csv", task="selective", probabilities=classes)
    assert pairs(dataset) == list(zip(matrix.max(1), np.arange(20) < 15, strict=True))


def test_every_row_is_accounted_for(tmp_path: Path) -> None:
    text = "score,label,n,old,c,g\n0.9,1,3,1,a,\n0.8,0,0,1,a,x\nNA,0,5,1,a,x\n0.7,0,,1,a,x\n0.6,0,2,,a,x\n"
    text += "0.5,0,7,1,,x\n-0.0,0,2.0,2,b,NA\n"
    settings: dict[str, Any] = {"count": "n", "baseline": "old", "cluster": "c", "groups": ["g"]}
    split = read(saved(tmp_path, text), missing="drop", **settings).first
    assert tallied(split) == {
        (0.9, True, 1, "(missing)"): 3,
        (0.6, False, None, "x"): 2,
        (0, False, 2, "NA"): 2,
    }
    assert (split.records, split.dropped, math.copysign(1, split.cases.scores[2])) == (7, 13, 1)
    assert split.left_out.cases.each.tolist() == [5, 1, 7]


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([1, -1], "row 2"),
        ([1, 1.5], "row 2"),
        (["1", "1.000"], "ambiguous"),
        ([10**15, 1], "add up to more"),
        ([0, 0], "a count of 0"),
    ],
)
def test_bad_counts(counts: list[Any], words: str) -> None:
    assert words in refusal(labelled([0, 1], n=counts), count="n")


def test_too_many_groups() -> None:
    data = labelled([1] * 1001, g=list(range(1001)))
    assert "more than 1,000 different values" in refusal(data, groups=["g"])


def test_splits_and_their_overlap() -> None:
    parts = ["validation", "Test", "validation", " test", None]
    data = labelled([1, 0, 0, 1, 1], part=parts, id=["7", "7", "007", "8", "9"], c=[1, 2, 2, 3, 3])
    # As the worst case, a row with no split may be a test row.
    worst = read(data, split="part", id="id", cluster="c", missing="drop")
    assert (worst.first.records, worst.test.records, worst.test.dropped) == (2, 3, 1)
    dataset = read(data, split="part", id="id", cluster="c", missing="random")
    assert dataset.test
    assert (dataset.first.records, dataset.first.dropped, dataset.test.records) == (3, 1, 2)
    assert (dataset.shared_ids, dataset.shared_clusters) == (1, 1)
    assert dataset.test.id_digest == hashlib.sha256(b"7\n8\n").hexdigest()
    assert np.array_equal(dataset.test.cases.clusters, [0, 1])
    assert "no row has test" in refusal(labelled([1], part=["validation"]), split="part")
    assert "row 1 ('eval')" in refusal(labelled([1], part=["eval"]), split="part", missing="drop")


def test_a_repeated_id_is_located_within_its_split() -> None:
    data = labelled([1] * 4, part=["validation", "test", "test", "test"], id=[7, 7, 8, 7])
    assert "repeats an id: row 2 ('7'), row 4 ('7')." in refusal(data, split="part", id="id")


def test_a_draft_never_looks_at_test_rows(tmp_path: Path) -> None:
    saved(tmp_path, "score,label,part\n0.9,1,validation\nbroken,other,test\n")
    dataset = read(base=tmp_path, draft=True, file="a.csv", split="part")
    assert (pairs(dataset), dataset.first.records, dataset.test) == ([(0.9, True)], 1, None)
    saved(tmp_path, "score,label\n0.9,1\n")
    assert len(read(base=tmp_path, draft=True, validation="a.csv", test="absent.csv").files) == 1


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("resolution", ["0.1", "1e-6", "0.003", "25", "1e-15", "0.123456789012345", "1e15"])
def test_the_grid_keeps_every_comparison(resolution: str, direction: Direction) -> None:
    random, step = np.random.default_rng(0), Decimal(resolution)
    multiples = [
        *range(-30, 30),
        *(random.choice([-1, 1], 200) * 2 ** random.uniform(0, 62, 200)).astype(int),
    ]
    grid = np.array([float((int(k) + near) * step) for k in multiples for near in (0, 1)])
    scores = np.concatenate(
        [grid, np.nextafter(grid, np.inf), np.nextafter(grid, -np.inf), grid + float(step) / 2]
    )
    scores = np.append(scores, [np.inf, -np.inf, 1e308, -1e308])
    snapped = snap(scores, step, direction)
    flagged = np.greater_equal if direction == "higher" else np.less_equal
    assert np.array_equal(flagged.outer(snapped, grid), flagged.outer(scores, grid))
    assert flagged(scores, snapped).all()
    assert np.array_equal(snap(snapped, step, direction), snapped)
    assert snap(np.array([float(step) * 3.5]), step, direction) == float(
        step * (3 if direction == "higher" else 4)
    )


@pytest.mark.parametrize("count", [None, "n"])
def test_folding_and_row_order_change_nothing(monkeypatch: pytest.MonkeyPatch, count: str | None) -> None:
    random = np.random.default_rng(0)
    frame = pl.DataFrame({name: random.integers(0, 2, 3000) for name in ("label", "g", "n", "c")})
    frame = frame.with_columns(score=random.random(3000), old=random.random(3000), id=np.arange(3000))
    settings: dict[str, Any] = {
        "groups": ["g"],
        "baseline": {"score": "old", "resolution": "0.25"},
        "resolution": "0.25",
        "id": "id",
    }
    raw = read(frame, count=count, cluster="c", **settings).first
    monkeypatch.setattr(frames, "BATCH_ROWS", 130)
    monkeypatch.setattr(merge, "RAW_ROWS", 400)
    monkeypatch.setattr(merge, "FOLD_EVERY", 200)
    folded = read(frame.reverse(), count=count, cluster="c", **settings).first
    assert (tallied(folded), folded.id_digest) == (tallied(raw), raw.id_digest)
    assert len(folded.cases.scores) < 1000
    monkeypatch.setattr(merge, "MAX_ENTRIES", 1000)
    assert "`resolution`" in refusal(frame.lazy())

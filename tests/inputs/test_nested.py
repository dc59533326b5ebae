"""Names that lead into objects, lists and vectors."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.reading import pairs, read, refusal, saved

ROWS = [(0.9, True), (0.0, False)]
RECORDS = [
    {"out": {"probs": [0.1, 0.9]}, "doc": {"gold": True}},
    {"out": {"probs": [1.0, 0.0]}, "doc": {"gold": False}},
]
FRAME = pl.DataFrame(RECORDS)


@pytest.mark.parametrize("score", ["out.probs[1]", "out.probs[-1]", "out['probs'][1]"])
def test_every_source_has_nested_keys(tmp_path: Path, score: str) -> None:
    FRAME.write_parquet(tmp_path / "a.parquet")
    FRAME.write_ndjson(tmp_path / "a.jsonl")
    FRAME.write_json(tmp_path / "a.json")
    pd.DataFrame(RECORDS).to_json(tmp_path / "b.json")
    pd.DataFrame(RECORDS).to_csv(tmp_path / "a.csv")
    FRAME.select(pl.all().struct.json_encode()).write_csv(tmp_path / "b.csv")
    for data in (
        *tmp_path.iterdir(),
        RECORDS,
        FRAME,
        FRAME.to_arrow(),
        FRAME.to_pandas(),
        pd.DataFrame(RECORDS),
    ):
        assert pairs(read(data, score=score, label="doc.gold")) == ROWS, data


@pytest.mark.parametrize(
    "texts",
    [
        ("[0.1, 0.9]", "[1,0]"),
        ("[1.e-01 9.e-01]", "[1.\n 0.]"),
        ("tensor([0.1000, 0.9000], device='cuda:0')", "array([1., 0.], dtype=float32)"),
        ("[np.float32(0.1), np.float32(0.9)]", "(1.0, 0.0)"),
        ("{0.1,0.9}", "DenseVector([1.0, 0.0])"),
        ("(2,[0,1],[0.1,0.9])", "(2,[0],[1.0])"),
        ("[0.1 0.9]", "(2,[0],[1.0])"),
    ],
)
def test_vectors_saved_as_text(texts: tuple[str, str]) -> None:
    assert pairs(read({"p": texts, "label": [1, 0]}, score="p[1]")) == ROWS


def test_vectors_as_spark_saves_them(tmp_path: Path) -> None:
    dense = {"type": 1, "size": None, "indices": None, "values": [0.1, 0.9]}
    sparse = {"type": 0, "size": 2, "indices": [0], "values": [1.0]}
    for second in (sparse, dense | {"values": [1.0, 0.0]}):
        frame = pl.DataFrame({"probability": [dense, second], "label": [1.0, 0.0]})
        frame.write_parquet(tmp_path / "a.parquet")
        frame.write_ndjson(tmp_path / "a.jsonl")
        for path in tmp_path.iterdir():
            assert pairs(read(path, score="probability[1]")) == ROWS
    assert "'probability[1]'" in refusal(frame, score="probability")


def test_in_two_files_too_that_very_name_wins(tmp_path: Path) -> None:
    saved(tmp_path, "score,site\n0.9,1\n", "s.csv")
    saved(tmp_path, "label,site.name\n1,north\n", "l.csv")
    dataset = read(base=tmp_path, file={"scores": "s.csv", "labels": "l.csv"}, groups="site.name")
    assert dataset.group_values == {"site.name": {"north"}}


def test_a_matrix_is_a_column_of_vectors() -> None:
    matrix = np.array([[0.25, 0.75], [0.5, 0.5]], "f4")
    for given in (matrix, list(matrix), pd.Series(list(matrix))):
        dataset = read({"p": given, "label": [1, 0]}, score="p[1]")
        assert (pairs(dataset), dataset.score_type) == ([(0.75, True), (0.5, False)], "float32")
    classes = {"0": "p[0]", "1": "p[1]"}
    dataset = read({"p": matrix, "label": [1, 1]}, task="selective", probabilities=classes)
    assert pairs(dataset) == [(0.75, True), (0.5, False)]


def test_a_misspelt_key_is_no_group_of_missing_values(tmp_path: Path) -> None:
    FRAME.write_ndjson(tmp_path / "a.jsonl")
    for data in (FRAME, tmp_path / "a.jsonl"):
        message = refusal(data, score="out.probs[1]", label="doc.gold", groups="doc.site")
        assert "no column 'doc.site'. Within 'doc' are 'doc.gold'" in message


def test_a_column_of_that_very_name_wins() -> None:
    assert pairs(read({"p": [[0, 5]], "p[1]": [0.9], "label": [1]}, score="p[1]")) == ROWS[:1]
    assert pairs(read({"a": [{"b": [5]}], "a.b": [[0.9]], "label": [1]}, score="a.b[0]")) == ROWS[:1]


@pytest.mark.parametrize(
    ("value", "score", "words"),
    [
        ([0.5], "p[1]", "'p[1]' is missing: line 2"),
        (None, "p[1]", "'p[1]' is missing: line 2"),
        (0.5, "p[1]", "line 2: 'p[1]' is in no whole list"),
        ("[0.1 0.2 ... 0.3]", "p[1]", "line 2: 'p[1]' is in no whole list"),
        ("[0.1, 0.2, ..., 0.3]", "p[1]", "line 2: 'p[1]' is in no whole list"),
        ([0, [1]], "p[1]", "line 2: 'p[1]' has several values"),
        ([0, 1], "p", "in the form 'p[1]'"),
        ([0, 1], "q[1]", "no column 'q[1]'"),
    ],
)
def test_what_a_name_does_not_reach(tmp_path: Path, value: object, score: str, words: str) -> None:
    text = "\n".join(json.dumps({"p": each, "label": 1}) for each in ([0.1, 0.9], value))
    assert words in refusal(saved(tmp_path, text, "a.jsonl"), score=score)

import datetime
import hashlib
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from support.reading import pairs, read, refusal, saved

from signoff.inputs.dataset import SourceFile

ROWS = [(0.9, True), (0.25, False)]
FRAME = pl.DataFrame({"score": [0.9, 0.25], "label": [1, 0]})


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.to_pandas(),
        FRAME.to_pandas().convert_dtypes(),
        FRAME.to_pandas().astype({"label": "category"}),
        FRAME.to_pandas().assign(other=[object(), 1]),
        FRAME.with_columns(pl.col("label").cast(pl.String).cast(pl.Categorical)),
        {"score": pd.Series([0.9, 0.25], index=[7, 3]), "label": pd.Series([True, False])},
        {"score": (Decimal("0.9"), 0.25), "label": [1.0, 0]},
        {"score": np.array([[0.9], [0.25]], ">f8"), "label": np.array([b"1", b"0"])},
        {"score": FRAME.to_arrow()["score"], "label": np.array(["TRUE", "FALSE"])},
        FRAME.to_dicts(),
        {"validation": FRAME},
        {"test": FRAME},
    ],
    ids=type,
)
def test_data_in_memory(data: object) -> None:
    dataset = read(data)
    assert (pairs(dataset), dataset.test, dataset.files) == (ROWS, None, ())


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([0.1, 0.2, 0.3], "has 3 values, but 'label' has 2"),
        (np.zeros((2, 2)), "[:, 1]"),
        ([[0.1, 0.9], [0.8, 0.2]], "[:, 1]"),
        (pl.Series([[0.1], [0.2]]), "type List"),
        (np.array([1, 2**53 + 1]), "row 2 ('9007199254740993')"),
        ([0.5, 2**64 + 1], "too large"),
        (np.ma.array([0.1, 0.2], mask=[False, True]), "is missing: row 2"),
        (pd.Series([0.1, pd.NA], dtype=object), "is missing: row 2"),
        ([None, None], "is missing: row 1 (empty), row 2"),
        (np.array([1j, 2]), "complex128"),
        ({0.1, 0.2}, "has the type set"),
        (["0.1", "\ud800"], "not valid Unicode"),
    ],
)
def test_bad_arrays(scores: object, words: str) -> None:
    assert words in refusal({"score": scores, "label": [1, 0]})


@pytest.mark.parametrize(("dtype", "name"), [("f4", "float32"), ("f2", "float16"), ("u1", "integer")])
def test_scores_are_widened_exactly(dtype: str, name: str) -> None:
    scores = np.array([0.1, 7.3]).astype(dtype)
    for given in (scores, list(scores)):
        dataset = read({"score": given, "label": [0, 1]})
        assert (dataset.first.cases.scores.tolist(), dataset.score_type) == (scores.tolist(), name)


def test_pandas_bins_are_groups() -> None:
    bins = pd.cut(pd.Series([1, None]), [0, 2])
    assert read(FRAME.to_pandas().assign(g=bins), groups=["g"]).first.cases.groups["g"].values == (
        "(0, 2]",
        "(missing)",
    )


def test_the_callers_array_is_left_alone() -> None:
    scores = np.array([0.19, 0.5])
    for settings in ({}, {"resolution": "0.1"}):
        assert not np.shares_memory(
            read({"score": scores, "label": [0, 1]}, **settings).first.cases.scores, scores
        )
    assert scores.tolist() == [0.19, 0.5]


def test_a_literal_path_wins_over_a_pattern(tmp_path: Path) -> None:
    folder = tmp_path / "run [1]"
    folder.mkdir()
    FRAME.write_parquet(folder / "a[1].parquet")
    FRAME.reverse().write_parquet(folder / "a1.parquet")
    content = (folder / "a[1].parquet").read_bytes()
    dataset = read(base=folder, file=str(folder / "a[1].parquet"))
    assert pairs(dataset) == ROWS
    assert dataset.files == (SourceFile("a[1].parquet", len(content), hashlib.sha256(content).hexdigest()),)
    assert read(base=folder, file="*.parquet").first.records == 4


@pytest.mark.parametrize(
    ("file", "words"),
    [("nosuch://bucket/a.parquet", "not a local path"), ("b.csv", "no such file"), (".", "not a file")],
)
def test_bad_paths(tmp_path: Path, file: str, words: str) -> None:
    assert words in refusal(base=tmp_path, file=file)


def test_no_source() -> None:
    assert "There is no data" in refusal()


def test_npy_is_never_unpickled(tmp_path: Path) -> None:
    np.save(tmp_path / "a.npy", np.array([[0.9, 1], [0.25, 0]]))
    assert pairs(read(tmp_path / "a.npy", score="0", label="1")) == ROWS
    np.save(tmp_path / "b.npy", np.array([[0.9, 1]], object))
    assert "Pickled objects are never loaded" in refusal(tmp_path / "b.npy", score="0", label="1")


def test_json_lines(tmp_path: Path) -> None:
    text = '{"score": 1, "label": true, "x": [1]}\n{"label": 0.0, "score": "0.25"}\n'
    text += '{"score": 1e30, "label": 1}\n'
    for extra in ("", '\n{"score": NaN, "label": 1}\n{"label": 1}'):
        dataset = read(saved(tmp_path, text + extra, "a.jsonl"), missing="drop")
        assert pairs(dataset) == [(1, True), (0.25, False), (1e30, True)]
        assert dataset.first.dropped == (2 if extra else 0)


@pytest.mark.parametrize(
    "line",
    [
        '{"score": 0.1, "score": 0.2, "label": 1}',
        '{"score": null, "score": 0.2, "label": 1}',
        '{"score": 0.1, "label": [1]}',
        '{"score": 0.1, "label": 1}{"score": 0.1, "label": 1}',
        '{"score": 0.1, "label": 1',
        '{"score": 9007199254740993, "label": 1}',
        '{"score": 0.1, "label": 1, "g": "\\ud800"}',
        "null",
    ],
)
def test_bad_json_lines(tmp_path: Path, line: str) -> None:
    text = '{"score": 0.5, "label": 1, "g": "a"}\n' * 1001 + line
    assert "line 1002" in refusal(saved(tmp_path, text, "a.jsonl"), missing="drop", groups=["g"])


def workbook(path: Path, **sheets: list[list[Any]]) -> Path:
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return path


def test_a_workbook_keeps_its_digits_ids_and_dates(tmp_path: Path) -> None:
    day = datetime.date(2026, 1, 13)
    rows = [["Title"], ["score", "label", "id", "day"], [0.1234567890123456, True, "007", day], []]
    rows += [[1e-20, False, 7, day], ["0.5", 1, "x", None]]
    dataset = read(workbook(tmp_path / "a.xlsx", about=[["Notes"]], data=rows), id="id", groups=["day"])
    assert pairs(dataset) == [(0.1234567890123456, True), (1e-20, False), (0.5, True)]
    assert dataset.first.cases.groups["day"].values == ("(missing)", "2026-01-13")
    assert "row 8 ('high')" in refusal(workbook(tmp_path / "b.xlsx", data=[*rows, ["high", 1]]))


def test_a_sheet_is_never_guessed(tmp_path: Path) -> None:
    path = workbook(tmp_path / "a.xlsx", a=[["score", "label"], [1, 1]], b=[["score", "label"], [2, 0]])
    assert "Choose with `sheet`" in refusal(path)
    assert "no sheet 'c'" in refusal(path, sheet="c")
    assert pairs(read(path, sheet="b")) == [(2, False)]


def test_two_files_by_position_in_natural_order(tmp_path: Path) -> None:
    np.save(tmp_path / "s-2.npy", np.array([0.9]))
    np.save(tmp_path / "s-10.npy", np.array([0.25], "f4"))
    file = {"scores": "s-*.npy", "labels": "a.csv"}
    saved(tmp_path, "label\n1\n0\n\n")
    assert pairs(read(base=tmp_path, file=file)) == ROWS
    saved(tmp_path, "label\n1\n0\n1\n")
    assert "has 2 rows, but a.csv has 3" in refusal(base=tmp_path, file=file)
    saved(tmp_path, "label\n1\n\n0\n")
    assert "line 3: an empty row would shift" in refusal(base=tmp_path, file=file)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("id,label\n7,0\n007,1\n", None),
        ("id,label\n7,0\n07,1\n", "no match in l.csv: line 2 ('007')"),
        ("id,label\n7,0\n007,1\n8,1\n", "no match in a.csv: line 4 ('8')"),
        ("id,label\n7,0\n007,1\n7,1\n", "repeats an id: line 2 ('7'), line 4 ('7')"),
        ("id,label\n7,\n007,1\n", "l.csv: column 'label' is missing: line 2"),
        ("label\n1\n0\n", "l.csv: no column 'id'"),
    ],
)
def test_two_files_by_id(tmp_path: Path, labels: str, words: str | None) -> None:
    saved(tmp_path, "id,score,label\n007,0.9,0\n7,0.25,0\n")
    saved(tmp_path, labels, "l.csv")
    settings: dict[str, Any] = {"file": {"scores": "a.csv", "labels": "l.csv"}, "id": "id"}
    if words:
        assert words in refusal(base=tmp_path, **settings)
    else:
        assert pairs(read(base=tmp_path, **settings)) == ROWS


def test_a_draft_of_two_files_needs_no_test_labels(tmp_path: Path) -> None:
    saved(tmp_path, "id,score,part\na,0.9,validation\nb,0.5,test\nc,0.25,validation\n")
    saved(tmp_path, "id,label\nc,0\na,1\n", "l.csv")
    file = {"scores": "a.csv", "labels": "l.csv"}
    assert pairs(read(base=tmp_path, draft=True, file=file, id="id", split="part")) == ROWS

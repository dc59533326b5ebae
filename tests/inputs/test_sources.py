"""Formats told by their content, folders, lists of files, and JSON in its several forms."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.feather
import pyarrow.orc
import pytest
from support.reading import pairs, read, refusal, saved

import signoff
from signoff.inputs.formats import json_document

ROWS = [(0.9, True), (0.25, False)]
FRAME = pl.DataFrame({"score": [0.9, 0.25], "label": [1, 0]})
WRITERS = {
    "parquet": FRAME.write_parquet,
    "arrow": FRAME.write_ipc,
    "stream": FRAME.write_ipc_stream,
    "feather": lambda path: pyarrow.feather.write_feather(FRAME.to_arrow(), path, compression="lz4"),
    "xlsx": FRAME.write_excel,
    "json": FRAME.write_json,
    "jsonl": FRAME.write_ndjson,
    "gzip": lambda path: path.write_bytes(gzip.compress(FRAME.write_csv().encode())),
}


@pytest.mark.parametrize("name", ["part-0", "a.csv", "a[1].parquet.gzip"])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_format_is_read_under_any_name(tmp_path: Path, kind: str, name: str) -> None:
    WRITERS[kind](tmp_path / "written.bin")
    assert pairs(read((tmp_path / "written.bin").rename(tmp_path / name))) == ROWS


def test_a_header_may_begin_like_a_signature(tmp_path: Path) -> None:
    for gene in ("PAR1", "ORC1", "ARROW1", "FEA1"):
        assert pairs(read(saved(tmp_path, f"{gene},score,label\n1,0.9,1\n2,0.25,0\n"))) == ROWS


def written(write) -> bytes:
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(file) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", "score,label\n")


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps([0.5]), "a Python pickle"),
        (gzip.compress(pickle.dumps([0.5]), mtime=0), "a Python pickle"),
        (bz2.compress(b"score"), "a bzip2 archive"),
        (lzma.compress(b"score"), "an xz archive"),
        (written(zipped), "a zip archive"),
        (written(lambda file: np.savez(file, score=[0.5])), ".npz archive"),
        (written(lambda file: pyarrow.orc.write_table(FRAME.to_arrow(), file)), "an ORC file"),
        (written(FRAME.write_avro), "an Avro file"),
        (gzip.compress(written(FRAME.write_parquet), mtime=0), "parquet file inside gzip"),
        (np.random.default_rng(0).bytes(500), "a binary file"),
        (b"version https://git-lfs.example/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(
    tmp_path: Path, content: bytes, words: str, encoding: str
) -> None:
    message = refusal(saved(tmp_path, content, "scores.dat"), encoding=encoding)
    assert words in message
    assert "encoding" not in message


def test_a_database_is_named(tmp_path: Path) -> None:
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE t (score)")
    assert "an SQLite database" in refusal(tmp_path / "a.db")


def test_partition_folders_are_columns(tmp_path: Path) -> None:
    rows = pl.concat([FRAME] * 2).with_columns(
        part=pl.Series(["validation"] * 2 + ["test"] * 2), site=pl.Series(["a/b", None] * 2)
    )
    rows.to_pandas().to_parquet(tmp_path / "table", partition_cols=["part", "site"])
    for name in ("_SUCCESS", ".part-0.crc"):
        saved(tmp_path / "table", "", name)
    for file in ("table", "table/**/*.parquet", "table/part=*"):
        dataset = read(base=tmp_path, file=file, split="part", groups=["site"])
        assert (sorted(pairs(dataset), reverse=True), dataset.test.records) == (ROWS, 2)
        assert dataset.group_values == {"site": {"a/b"}}


@pytest.mark.parametrize(("other", "words"), [("_delta_log", "a Delta table"), ("train.csv", "'train.csv'")])
def test_a_folder_is_read_only_if_it_is_one_table(tmp_path: Path, other: str, words: str) -> None:
    FRAME.write_parquet(tmp_path / "part-0.parquet")
    saved(tmp_path, "", other)
    assert words in refusal(tmp_path)


def test_a_list_of_files_keeps_its_order(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    FRAME[:1].write_csv("b.csv")
    FRAME[1:].write_parquet("a.parquet")
    assert pairs(read(file=["b.csv", Path("a.parquet")])) == pairs(read([Path("b.csv"), "a.parquet"])) == ROWS
    assert "listed twice" in refusal(file=["b.csv", "*.csv"])
    result = signoff.evaluate(config={"data": {"file": [str(tmp_path / "b.csv"), "a.parquet"]}})
    assert result.provenance.sources == {"data": {"file": ["b.csv", "a.parquet"]}}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("index", [[0, 1], [10, 9], ["x", "y"]])
@pytest.mark.parametrize("orient", ["columns", "records", "split", "index", "table"])
def test_every_json_that_pandas_writes(tmp_path: Path, orient: str, index: list, indent: int | None) -> None:
    FRAME.to_pandas().set_axis(index).to_json(tmp_path / "a.json", orient=orient, indent=indent)
    assert pairs(read(tmp_path / "a.json")) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(FRAME.to_dict(as_series=False) | {"model": "m"}),
        json.dumps({"model": "m", "labels": [{"name": "a"}], "samples": FRAME.to_dicts()}),
        "".join(json.dumps(row, indent=1) for row in FRAME.to_dicts()),
        "// exported\n" + FRAME.write_json(),
        "# exported\n" + FRAME.write_ndjson() + "# end",
        '{"score": {"0": 0.9, "1": 0.25}, "label": {"1": 0, "0": 1}}',
    ],
)
def test_other_json_documents(tmp_path: Path, text: str) -> None:
    assert pairs(read(saved(tmp_path, text, "a.json"))) == ROWS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[\n{"score": 1, "label": 1},\n{"score": 1 "label": 1}]', "line 3: not valid JSON"),
        ('[{"score": 1, "label": 1}, {"score": "high", "label": 1}]', "record 2 ('high')"),
        ('[{"score": 1, "label": 1}, 7]', "record 2: '7' is not like the others"),
        ('[{"score": 1, "score": 2, "label": 1}]', "several values"),
        ('{"score": [1, 2], "label": [1]}', "'score' has 2 and 'label' has 1"),
        ('{"score": {"0": 1, "0": 2}, "label": {"0": 1}}', "several values"),
        ('{"a": [{"score": 1, "label": 1}], "b": [{"score": 1, "label": 1}]}', "any of 'a', 'b'"),
        ("[0.1, 0.2]", "holds no table"),
        ("[]", "no rows"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(10),
)
def test_bad_json_documents(tmp_path: Path, text: str, words: str) -> None:
    assert words in refusal(saved(tmp_path, text, "a.json"))


def test_a_part_may_hold_one_nested_case(tmp_path: Path) -> None:
    path = saved(tmp_path, '{"out": {"p": 0.9}, "doc": {"y": 1}}', "a.jsonl")
    assert pairs(read(path, score="out.p", label="doc.y")) == ROWS[:1]


def test_two_bare_columns(tmp_path: Path) -> None:
    file = {"scores": saved(tmp_path, "0.9\n0.25\n", "s.txt"), "labels": saved(tmp_path, "1\n0\n", "l.txt")}
    assert pairs(read(file=file, header=False)) == ROWS
    assert "header = false" in refusal(file=file)


def test_a_json_document_has_a_largest_size(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(json_document, "LARGEST", 60)
    assert "lines=True" in refusal(saved(tmp_path, json.dumps(FRAME.to_dicts() * 3, indent=1), "a.json"))


@pytest.mark.parametrize(
    ("scores", "labels", "agree"),
    [
        ("id\na\nb", "id\na\nb", True),
        ("id\n1\n2", "id\n1.0\n2.0", True),
        ("note\nx\ny", "note\nz\nx", True),
        ("run_id\n1\n1", "rater_id\n5\n6", True),
        ("id\na\nb", "id\nb\na", False),
        ("ID\na\nb", "id\na\nc", False),
        ("image\na.png\nb.png", "image\nb.png\na.png", False),
        ("id\na\nb", "caseId\nb\na", False),
        ('""\n0\n1', '""\n1\n0', False),
    ],
)
def test_two_files_whose_ids_disagree(tmp_path: Path, scores: str, labels: str, agree: bool) -> None:
    for name, keys, values in (("s.csv", scores, "score 0.9 0.25"), ("l.csv", labels, "label 1 0")):
        saved(tmp_path, "\n".join(map(",".join, zip(keys.split(), values.split(), strict=True))), name)
    file = {"scores": "s.csv", "labels": "l.csv"}
    if agree:
        assert pairs(read(base=tmp_path, file=file)) == ROWS
    else:
        assert "on the same row of l.csv: line" in refusal(base=tmp_path, file=file)


@pytest.mark.parametrize(("first", "second"), [([0, 1], [1, 0]), (["a", "b"], ["b", "a"]), ([5, 6], [6, 7])])
def test_series_whose_indexes_disagree(first: list, second: list) -> None:
    scores, labels = pd.Series([0.9, 0.25], first), pd.Series([1, 0], second)
    assert "different pandas indexes" in refusal({"score": scores, "label": labels})
    assert pairs(read({"score": scores.to_numpy(), "label": labels})) == ROWS


class Tensor:
    """Refuses NumPy as PyTorch's does when it has a gradient."""

    def __init__(self, value: object, dtype: str = "torch.float32") -> None:
        self.value, self.dtype, self.ndim = value, dtype, np.ndim(value)

    def __array__(self, *_: object, **__: object) -> None:
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

    def detach(self) -> "Tensor":
        return self

    def item(self) -> object:
        return self.value


def test_tensors_are_read_or_get_advice() -> None:
    assert ".detach().cpu().numpy()" in refusal({"score": Tensor([0.9, 0.25]), "label": [1, 0]})
    assert ".cpu().float().numpy()" in refusal(
        {"score": Tensor([0.9, 0.25], "torch.bfloat16"), "label": [1, 0]}
    )
    assert pairs(read({"score": [Tensor(0.9), Tensor(0.25)], "label": [Tensor(1), Tensor(0)]})) == ROWS

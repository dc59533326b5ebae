"""What only large inputs reach, on small ones with the limits lowered."""

import gc
import hashlib
import time

import numpy as np
import polars as pl
import pytest
from support.projects import rows, sized

import signoff
from signoff.inputs.columns.column import Column, Origin
from signoff.inputs.columns.texts import as_key
from signoff.inputs.columns.times import Clock
from signoff.inputs.formats import text_file, two_files
from signoff.inputs.formats.sources import Source
from signoff.metrics.core import cases
from signoff.metrics.describe import paired_ranking
from signoff.report import writer
from signoff.report.render import explorer
from signoff.report.study import count

GATES = [{"measure": "recall", "min": 0.6}]
CONFIGS = {
    "threshold": {},
    "lower": {"data": {"direction": "lower", "positive": 0}},
    "band": {"costs": {"abstain": 0.2}, "constraint": [{"measure": "abstain_rate", "max": 0.1}]},
    "baseline": {"baseline": {"score": "old"}},
    "weighed": {
        "data": {"weight": "w", "max_weight": 5, "amount": "eur", "max_amount": 60},
        "costs": {"false_negative": {"each": 2, "per_amount": 0.1}},
    },
    "clusters": {"data": {"cluster": "c"}},
    "groups": {"data": {"groups": ["part"]}},
}


def split(seed, digits):
    frame = rows(seed, 1500, digits=digits)
    old = (frame["score"] + np.random.default_rng(seed).normal(0, 0.2, len(frame))).round(digits)
    return frame.with_columns(
        old=old, c=pl.int_range(pl.len()) % 400 + 1000 * seed, part=pl.int_range(pl.len()) % 5
    )


# An overlap that shows would stop a run with gates.
@pytest.mark.parametrize(("digits", "shared", "gates"), [(2, 60, GATES), (12, 60, []), (12, 0, GATES)])
@pytest.mark.parametrize("name", CONFIGS)
def test_the_size_of_a_block_changes_nothing(name, digits, shared, gates, monkeypatch):
    data = {"validation": split(1, digits), "test": split(2, digits)}
    data["test"] = pl.concat([data["test"], data["validation"][:shared].with_columns(pl.col("c") + 5000)])
    data = {key: sized(frame) if name == "weighed" else frame for key, frame in data.items()}
    whole = signoff.evaluate(data, CONFIGS[name] | {"gate": gates})
    monkeypatch.setattr(cases, "BLOCK", 37)
    monkeypatch.setattr(count, "BLOCK", 37)
    monkeypatch.setattr(paired_ranking, "_CHUNK", 101)
    monkeypatch.setattr(paired_ranking, "_PLACES", 8)
    in_pieces = signoff.evaluate(data, CONFIGS[name] | {"gate": gates})
    assert in_pieces.digest == whole.digest
    assert in_pieces.tables()["thresholds"].equals(whole.tables()["thresholds"])


@pytest.mark.parametrize(
    "odd", [" 7", "7 ", "7\t", "7.0", "7.00", "+7", "007", "-7", "", "NA", None, "9" * 30]
)
def test_a_key_is_spelled_alike_among_numbers_and_among_words(odd):
    among_numbers, among_words = (as_key(pl.Series([usual] * 20 + [odd]))[-1] for usual in ("1", "a"))
    assert among_numbers == among_words


@pytest.mark.parametrize("odd", ["2026-03-04", " 2026-03-04 ", "2026-03-04 05:06:07", "04-03-26", "NA", None])
def test_a_time_is_read_alike_in_the_first_batch_and_in_a_later_one(odd):
    usual, later = (
        Column("t", pl.Series(["2026-01-02", last]), np.arange(2), (Origin("a.csv"),))
        for last in ("2026-01-03", odd)
    )

    def read(*batches):
        clock = Clock(lambda: iter([usual, later]))
        try:
            return [repr(clock.read(batch).instants) for batch in batches][-1]
        except signoff.DataError as error:
            return str(error)

    assert read(usual, later) == read(later)


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("y", "n"), ("y", "0"), ("01", "1")])
def test_the_labels_of_several_targets_keep_their_meaning_in_a_file(yes, no, tmp_path):
    frame = rows(1, 200).with_columns(word=pl.col("label").cast(pl.Int8).replace_strict({1: yes, 0: no}))
    frame.write_csv(tmp_path / "a.csv")
    both = [{"name": "a", "label": "label"}, {"name": "b", "label": "word", "positive": yes}]
    found = signoff.evaluate(tmp_path / "a.csv", {"target": [each | {"score": "score"} for each in both]})
    assert found.targets["a"].tables()["thresholds"].equals(found.targets["b"].tables()["thresholds"])


def test_a_table_is_hashed_whole_although_it_is_still_being_written(tmp_path):
    path, pieces = tmp_path / "table", [bytes([at]) * 1_500_000 for at in range(8)]

    def write():
        with path.open("wb") as file:
            for piece in pieces:
                file.write(piece)
                time.sleep(0.004)

    found = writer._hashed_as_it_grows(path, write)
    assert (found.size, found.sha256) == (12_000_000, hashlib.sha256(b"".join(pieces)).hexdigest())


def test_no_source_waits_for_the_garbage_collector():
    """The command turns the collector off, so a source in a cycle would hold its rows to the end."""
    gc.collect()
    gc.disable()
    try:
        before = sum(issubclass(type(each), Source) for each in gc.get_objects())
        signoff.evaluate(rows(1, 100))
        assert sum(issubclass(type(each), Source) for each in gc.get_objects()) == before
    finally:
        gc.enable()


def test_two_files_of_many_batches_are_joined_row_for_row(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 500)
    monkeypatch.setattr(two_files, "_ROWS_AT_ONCE", 70)
    frame = rows(1, 600).with_columns(id="r" + pl.int_range(pl.len()).cast(pl.String))
    labels = frame.select("id", pl.col("label").cast(pl.String)).sample(fraction=1, shuffle=True, seed=1)
    files = {"scores": str(tmp_path / "scores.csv"), "labels": str(tmp_path / "labels.csv")}
    frame.select("id", "score").write_csv(files["scores"])
    labels.write_csv(files["labels"])
    config = {"data": {"file": files, "id": "id"}}
    joined = signoff.evaluate(config=config).tables()["thresholds"]
    assert joined.equals(signoff.evaluate(frame).tables()["thresholds"])

    labels[400, "label"] = None
    labels.write_csv(files["labels"])
    with pytest.raises(signoff.SignoffError, match=r"labels\.csv: column .label. is missing: line 402 "):
        signoff.evaluate(config=config)


@pytest.mark.parametrize(
    ("room", "subsets"), [(200_000, (False, False)), (70_000, (True, False)), (40_000, (True, True))]
)
def test_the_tables_of_a_page_share_its_room_and_the_judged_one_comes_first(room, subsets, monkeypatch):
    for name, value in (("MOST_PACKED", room), ("_ROOM_FOR_SUBSET", 15_000), ("SUBSET", 20)):
        monkeypatch.setattr(explorer, name, value)
    result = signoff.evaluate({"validation": rows(1, 5000, digits=15), "test": rows(2, 5000, digits=15)})
    contents = result.contents
    validation, judged = explorer.Explorer(contents.record.findings[0], contents.tables[None]).tables
    assert (validation.is_subset, judged.is_subset) == subsets
    assert len(validation.packed) + len(judged.packed) <= room

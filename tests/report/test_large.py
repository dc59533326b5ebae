"""What only large inputs reach, on small ones with the limits lowered."""

import numpy as np
import polars as pl
import pytest
from support.projects import rows, sized

import signoff
from signoff.inputs.formats import text_file, two_files
from signoff.metrics.core import cases
from signoff.metrics.describe import paired_ranking
from signoff.report.render import explorer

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
}


def split(seed, digits):
    frame = rows(seed, 1500, digits=digits)
    old = (frame["score"] + np.random.default_rng(seed).normal(0, 0.2, len(frame))).round(digits)
    return frame.with_columns(old=old, c=pl.int_range(pl.len()) % 400 + 1000 * seed)


# An overlap that shows would stop a run with gates.
@pytest.mark.parametrize(("digits", "shared", "gates"), [(2, 60, GATES), (12, 60, []), (12, 0, GATES)])
@pytest.mark.parametrize("name", CONFIGS)
def test_the_size_of_a_block_changes_nothing(name, digits, shared, gates, monkeypatch):
    data = {"validation": split(1, digits), "test": split(2, digits)}
    data["test"] = pl.concat([data["test"], data["validation"][:shared].with_columns(pl.col("c") + 5000)])
    data = {key: sized(frame) if name == "weighed" else frame for key, frame in data.items()}
    whole = signoff.evaluate(data, CONFIGS[name] | {"gate": gates})
    monkeypatch.setattr(cases, "BLOCK", 37)
    monkeypatch.setattr(paired_ranking, "_CHUNK", 101)
    monkeypatch.setattr(paired_ranking, "_PLACES", 8)
    in_pieces = signoff.evaluate(data, CONFIGS[name] | {"gate": gates})
    assert in_pieces.digest == whole.digest
    assert in_pieces.tables()["thresholds"].equals(whole.tables()["thresholds"])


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

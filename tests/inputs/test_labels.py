"""Labels that are blank or are lists, and groups whose codes are spelt in two ways."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.reading import read, refusal, saved

from signoff.inputs.config.schema import Config
from signoff.inputs.formats.frames import open_frame
from signoff.inputs.formats.sources import Frame
from signoff.inputs.rows.pooled import read_pool


def labelled(labels):
    return {"score": list(range(len(labels))), "label": labels}


def truth(given, **settings):
    return read(given, **settings).first.cases.positive.tolist()


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (["1", "", " ", "0"], {"negative": [0, ""]}),
        ([1.0, np.nan, np.nan, np.nan], {"negative": ""}),
        ([True, None, None, False], {"negative": [False, ""]}),
        (["x", None, None, None], {"positive": "x", "negative": ""}),
        ([None, "ok", "ok", "ok"], {"positive": ""}),
    ],
)
def test_a_blank_may_be_named_as_a_class(tmp_path, labels, settings):
    for given in (labelled(labels), saved(tmp_path, pd.DataFrame(labelled(labels)).to_csv(index=False))):
        assert truth(given, **settings) == [True, False, False, False]


def test_other_missing_labels_stay_missing_beside_a_blank():
    found = read(labelled(["1", None, "NA", "-1"]), negative="", missing_values=[-1], missing="drop")
    assert (found.first.cases.positive.tolist(), found.first.dropped) == ([True, False], 2)
    assert found.negatives == ("(blank)",)


def test_a_blank_label_is_told_the_way_on():
    assert 'If a blank means negative, add "" to `negative`' in refusal(labelled([1, None]))


LISTS = [["spam", "hate"], ["spam"], [], ["Hate"], None]


def sources_of_lists(folder):
    rows = labelled(LISTS)
    frame, arrays = pl.DataFrame(rows), [None if each is None else np.array(each) for each in LISTS]
    frame.write_parquet(folder / "a.parquet")
    yield from (rows, frame, pd.DataFrame(rows), frame.to_dicts(), folder / "a.parquet")
    yield pd.DataFrame(labelled(arrays))
    for text in (
        frame.write_ndjson(),
        frame.write_json(),
        pd.DataFrame(rows).to_csv(),
        pd.DataFrame(labelled(arrays)).to_csv(),
    ):
        yield saved(folder, text)


@pytest.mark.parametrize("negative", [None, ["spam"]])
def test_a_list_of_classes_is_positive_if_it_has_a_positive_class(tmp_path, negative):
    for given in sources_of_lists(tmp_path):
        found = read(given, positive="hate", negative=negative, missing="drop").first
        assert (found.cases.positive.tolist(), found.dropped) == ([True, False, False, True], 1)


def test_a_list_may_be_nested_and_hold_numbers(tmp_path):
    lines = [json.dumps({"score": 1, "doc": {"gold": each}}) for each in ([3, 17], [0, 1], [7])]
    assert truth(saved(tmp_path, "\n".join(lines)), label="doc.gold", positive=[1, 7]) == [False, True, True]


@pytest.mark.parametrize(
    ("labels", "settings", "words"),
    [
        ([["a"], ["b"]], {}, "set `positive`"),
        ([["a"], ["b"]], {"positive": "c"}, "never has the positive class 'c'"),
        *(
            (vectors, {"positive": 1}, "has a number for each class")
            for vectors in ([[0, 1], [1, 0]], [[0, 0, 1], [0, 0, 0]], [[0.2, 0.8], [0.6, 0.4]])
        ),
    ],
)
def test_a_list_that_names_no_class_to_flag_is_refused(labels, settings, words):
    assert words in refusal(labelled(labels), **settings)


def test_a_class_in_brackets_is_no_list():
    assert truth(labelled(["[1]", "[CLS]"]), positive="[1]") == [True, False]


def test_a_group_code_is_one_with_or_without_a_point():
    codes = ["1", "1.0", "1,0", "1.00", "01", "1.1", "1.10"]
    groups = read(labelled([1] * 7) | {"g": codes}, groups=["g"]).first.cases.groups["g"]
    assert [groups.values[code] for code in groups.codes] == ["1"] * 4 + codes[4:]


def test_a_pool_merges_group_codes_and_keeps_the_digest_of_its_draw():
    config = {"model": {"name": "m", "version": "1"}, "data": {"id": "id", "groups": "g"}, "sample": {}}
    rows = {"id": [1, 2], "score": [0.1, 0.2], "g": ["1.0", "1"]}
    (pool,) = read_pool(Frame(open_frame(rows, "pool")), [Config.model_validate(config)], 0)
    assert pool.cases.groups["g"].values == ("1",)
    assert pool.digest(None) == "149e69cc280fdc80"  # as 0.2.0 gave it

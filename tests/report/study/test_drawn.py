"""What a drawn sample may not pass on."""

import polars as pl
import pytest
from support.projects import rows, with_ids

import signoff

VALIDATION, TRUTH = with_ids(rows(1, 400, digits=6)), with_ids(rows(2, 1000, digits=6), 10_000)
CONFIG = {
    "data": {"id": "id"},
    "policy": {"threshold": 0.5},
    "gate": ["recall>=0.7"],
    "sample": {"budget": 1000},
}


def judged(config, validation=VALIDATION, truth=TRUTH, **options):
    data = {"validation": validation, "pool": truth.drop("label")}
    draw = signoff.sample(data, config)
    return signoff.evaluate(data | {"labels": truth.select("id", "label")}, config, sample=draw, **options)


def test_a_typed_threshold_must_pass_in_float32_even_if_no_row_is_set_aside():
    def coarse(frame):
        return frame.with_columns(score=pl.when(pl.col("score") >= 0.5).then(0.7).otherwise(0.2))

    result = judged(CONFIG | {"policy": {"threshold": 0.7}}, coarse(VALIDATION), coarse(TRUTH))
    assert (result.verdict, [each.code for each in result.warnings]) == ("inconclusive", ["edge-on-score"])


@pytest.mark.parametrize("gate", ["flag_rate<=0.45", "cost<=0.2"])
def test_rows_that_are_no_cases_may_not_water_down_a_mean_over_the_pool(gate):
    with pytest.raises(signoff.ConfigError, match="`ignore` cannot leave any out"):
        judged(CONFIG | {"data": {"id": "id", "ignore": [9]}, "gate": ["recall>=0.7", gate]})


def test_right_answers_that_judged_one_version_give_the_next_no_pass(tmp_path):
    config = CONFIG | {"costs": {"abstain": 0.3}, "gate": ["risk<=0.5"]}
    config["data"] = {"id": "id", "task": "selective", "correct": "label"}
    verdicts = [
        judged(
            config | {"model": {"name": "m", "version": str(power)}},
            *(frame.with_columns(pl.col("score") ** power) for frame in (VALIDATION, TRUTH)),
            ledger=tmp_path / "ledger",
        ).verdict
        for power in (1, 2)
    ]
    assert verdicts == ["pass", "inconclusive"]

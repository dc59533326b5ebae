"""What a drawn sample may not pass on."""

import numpy as np
import polars as pl
import polars_hash
import pytest
from support.projects import rows, with_ids

import signoff
from signoff.metrics.draw.allocation import Allocation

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


FEW = CONFIG | {"gate": ["precision>=0.6"], "sample": {"budget": 100}}


def test_the_design_rests_on_no_score_of_a_row_that_can_be_drawn():
    hashes = TRUTH.select(polars_hash.col("id").cast(pl.String).nchash.xxhash64(seed=0))["id"]
    moved = TRUTH.with_columns(score=pl.when(hashes % 10 == 0).then("score").otherwise(pl.col("score") ** 2))
    first, second = (signoff.sample({"validation": VALIDATION, "pool": pool}, FEW) for pool in (TRUTH, moved))
    assert first.design.plan.beliefs and first.design.plan == second.design.plan


def test_the_confidence_and_the_grid_may_not_change_after_the_draw():
    data = {"validation": VALIDATION, "pool": TRUTH}
    draw = signoff.sample(data, FEW)
    for change, said in (
        ({"bounds": {"confidence": 0.6}}, "confidence"),
        ({"data": {"id": "id", "resolution": 0.1}}, "task"),
    ):
        with pytest.raises(signoff.ConfigError, match=f"The {said} or"):
            signoff.evaluate(data | {"labels": TRUTH}, FEW | change, sample=draw)


def test_a_queue_is_refused_if_any_gate_needs_the_cleared_rows():
    with pytest.raises(signoff.DataError, match="clears none"):
        judged(
            CONFIG | {"gate": ["precision>=0.6", "recall>=0.7"]}, truth=TRUTH.filter(pl.col("score") >= 0.5)
        )


def test_each_group_stands_on_its_own_complete_rows_of_the_pool():
    hashes = TRUTH.select(polars_hash.col("id").cast(pl.String).nchash.xxhash64(seed=0))["id"]
    rare = pl.col("id") == TRUTH.filter(hashes % 10 == 0)["id"][0]  # set aside, and so never labelled
    truth = TRUTH.with_columns(
        g=pl.when(rare).then(2).otherwise(pl.col("id") % 2),
        score=pl.when(rare | (pl.col("id") % 7 > 0)).then("score"),
    )
    config = FEW | {"data": {"id": "id", "groups": ["g"], "missing": "drop"}, "gate": ["precision>=0.3 by g"]}
    result = judged(config, VALIDATION.with_columns(g=pl.col("id") % 2), truth)
    assert {gate.group: gate.result for gate in result.gates} == {
        "0": "pass",
        "1": "pass",
        "2": "inconclusive",
    }
    in_use, flags = (
        truth.filter(hashes % 10 > 0, g=1).drop_nulls(),
        result.groups["g"]["1"].measures["flag_rate"],
    )
    assert (flags.k, flags.n) == ((in_use["score"] >= 0.5).sum(), len(in_use))
    strata = [each for each in result.outcome.strata if each.labelled]
    share = np.average(
        [each.positives / each.labelled for each in strata], weights=[each.rows for each in strata]
    )
    assert result.counts.prevalence == pytest.approx(share, abs=0.02)


def test_a_look_uses_no_label_of_a_later_one_and_notices_two_that_were_swapped():
    config, data = FEW | {"bounds": {"looks": 3}}, {"validation": VALIDATION, "pool": TRUTH}
    draw = signoff.sample(data, config)
    flagged = TRUTH.filter(pl.col("id").is_in(draw.ids), pl.col("score") >= 0.5)
    pair = [flagged.filter(label=label)["id"][0] for label in (0, 1)]
    swapped = TRUTH.with_columns(label=pl.col("label") ^ pl.col("id").is_in(pair).cast(pl.Int64))
    first, second = (
        signoff.evaluate(data | {"labels": each}, config, sample=draw) for each in (TRUTH, swapped)
    )
    assert first.counts.rows == len(draw.ids)
    assert first.outcome.cells == second.outcome.cells and first.drawn.batches != second.drawn.batches


def test_a_later_look_holds_the_earlier_ones_however_its_labels_would_best_be_spread(monkeypatch):
    rng, best = np.random.default_rng(0), Allocation.spending

    def erratic(self, *labels):
        chances = best(self, *labels)
        return chances * rng.uniform(0.3, 1, len(chances))

    monkeypatch.setattr(Allocation, "spending", erratic)
    plan = signoff.sample(
        {"validation": VALIDATION, "pool": TRUTH}, FEW | {"bounds": {"looks": 4}}
    ).design.plan
    assert plan.beliefs and (np.diff(plan.chances, axis=0) >= 0).all()

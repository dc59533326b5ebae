"""A gate against the baseline in each group, held against the same gate on each group's rows alone."""

import math

import numpy as np
import polars as pl
import pytest
from support.projects import rows, sized

import signoff

SITES = ("north", "south")
DESIGNS = {
    "independent": {},
    "clustered": {"cluster": "customer", "max_cluster": 3},
    "weighted": {"weight": "w", "max_weight": 5},
}
GATES = ("cost<=0.1", "recall>=-0.1", "precision>=-0.1", "f1>=-0.1")


def scored(seed, size=1200):
    """Return synthetic rows on which the baseline is much worse in the north, and a little in the south."""
    rng, frame = np.random.default_rng([seed, 1]), sized(rows(seed, size, digits=6), seed + 9)
    at = np.arange(size)
    is_north = at // 3 % 2 == 0
    return frame.with_columns(
        id=at + seed * size,
        customer=at // 3 + seed * size,
        site=pl.Series(np.where(is_north, *SITES)),
        old=frame["score"] + rng.normal(0, np.where(is_north, 0.4, 0.1)),
    )


def config(gate, **data):
    return {
        "model": {"name": "m", "version": "1"},
        "data": {"groups": ["site"], "cluster": False, **data},
        "policy": {"threshold": 0.5},
        "baseline": {"score": "old", "threshold": 0.5},
        "gate": [f"{gate} against baseline"],
    }


def figures(gate):
    found = gate.estimate
    return [found.value, found.lower, found.upper, found.n, *(side.value for side in gate.sides)]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("gate", GATES)
def test_each_group_has_the_bounds_of_its_rows_alone(gate, design):
    frame = scored(1)
    together = signoff.evaluate(frame, config(f"{gate} by site", **DESIGNS[design]))
    assert [each.group for each in together.gates] == list(SITES)
    for each in together.gates:
        (alone,) = signoff.evaluate(frame.filter(site=each.group), config(gate, **DESIGNS[design])).gates
        side = 1 if each.limit.side == "min" else 2
        # The opposite bound, which can fail a gate, is corrected for the number of groups.
        assert figures(each)[side] == pytest.approx(figures(alone)[side], rel=1e-4)
        assert figures(each)[3:] == pytest.approx(figures(alone)[3:])
        assert each.estimate.value == pytest.approx(alone.estimate.value)


@pytest.mark.parametrize("gate", ["cost<=0.02", "precision>=-0.06"])
def test_the_chance_of_passing_is_the_product_of_those_of_the_groups(gate):
    splits = {"validation": scored(1), "test": scored(2)}
    alone = [
        signoff.evaluate({name: frame.filter(site=site) for name, frame in splits.items()}, config(gate))
        for site in SITES
    ]
    chance = signoff.evaluate(splits, config(f"{gate} by site")).choice.outlook.chance
    assert 0.05 < chance < 0.99
    assert chance == pytest.approx(math.prod(each.choice.outlook.chance for each in alone), abs=1e-3)


def test_a_check_holds_each_group_against_the_baseline(tmp_path):
    stated, served = config("cost<=0.1 by site"), scored(3)
    signoff.evaluate(scored(1), stated).write(tmp_path, pdf=False)
    better_in_south = pl.when(site="south").then("label").otherwise("old")
    check = signoff.check(served.with_columns(old=better_in_south), stated, policy=tmp_path, period="May")
    north, south = check.periods[0].gates
    errors = served.filter(site="south").select(((pl.col("score") >= 0.5) != pl.col("label")).mean()).item()
    assert north.status == "holds" and south.estimate.value == pytest.approx(errors)


def test_the_ledger_notices_a_baseline_that_changed_only_within_groups(tmp_path):
    frame, ledger = scored(1).drop("id"), tmp_path / "ledger.jsonl"
    stated = config("cost<=0.1 by site")
    assert signoff.evaluate(frame, stated, ledger=ledger).evidence != "exploratory"
    # Among rows that this model treats alike, so that all the rows together keep their counts.
    moved = frame.with_columns(pl.col("old").shuffle(0).over("label", pl.col("score") >= 0.5))
    assert signoff.evaluate(moved, stated, ledger=ledger).evidence == "exploratory"


@pytest.mark.parametrize("gate", ["cost<=0.01", "precision>=-0.1"])
def test_a_draw_plans_for_the_group_that_is_hardest_to_show(gate):
    def planned(text):
        stated = config(text, id="id") | {"sample": {"budget": 400}}
        return signoff.sample({"validation": scored(1, 3000), "pool": pool.drop("label")}, stated), stated

    pool = scored(2, 9000)
    (whole, _), (drawn, stated) = planned(gate), planned(f"{gate} by site")
    assert 0 < drawn.chance < whole.chance
    labels = pool.filter(pl.col("id").is_in(drawn.ids)).select("id", "label")
    given = {"validation": scored(1, 3000), "pool": pool.drop("label"), "labels": labels}
    for each in signoff.evaluate(given, stated, sample=drawn).gates:
        (truth,) = signoff.evaluate(pool.filter(site=each.group), config(gate)).gates
        assert each.estimate.lower <= truth.estimate.value <= each.estimate.upper


def test_the_recall_of_each_class_is_held_against_the_baselines_own_answers(project):
    def answered(seed):
        rng, frame = np.random.default_rng(seed), scored(seed)
        said = {
            name: np.where(rng.random(len(frame)) < 0.9, frame["site"], "east") for name in ("ours", "theirs")
        }
        return frame.select("score", "old", label="site").hstack(pl.DataFrame(said))

    stated = config("recall>=-0.1 by label") | {
        "data": {"task": "selective", "prediction": "ours"},
        "costs": {"abstain": 0.3},
        "baseline": {"score": "old", "threshold": 0.5, "prediction": "theirs"},
    }
    result = signoff.evaluate({"validation": answered(1), "test": answered(2)}, stated)
    for gate in result.gates:
        ours, theirs = (
            answered(2)
            .filter(label=gate.group)
            .select(((pl.col(score) >= 0.5) & (pl.col(said) == gate.group)).mean())
            .item()
            for score, said in (("score", "ours"), ("old", "theirs"))
        )
        assert gate.estimate.value == pytest.approx(ours - theirs)
    assert len(result.gates) == 2 and result.choice.outlook.chance is not None
    result.write("out", pdf=False)
    assert project.run("verify", "out").status == 0

"""Weights beside every other feature, against the same rows written out as often as they weigh."""

import numpy as np
import polars as pl
import pytest
from support.projects import rows

import signoff

KINDS = ("threshold", "band", "correct", "prediction")
# These follow from the number of rows, which repeating them changes.
BY_ROW_COUNT = {"aurc", "gaps", "conclusions", "settings"}


def scored(rng, sign):
    frame = rows(rng.integers(1000), 120, digits=2)
    size, truth = len(frame), rng.choice(["a", "b"], len(frame))
    return frame.with_columns(
        score=sign * frame["score"],
        old=sign * (frame["score"] + rng.normal(0, 0.15, size)).round(2),
        w=rng.choice([1, 2, 7], size) * (2 - frame["label"].to_numpy()),
        eur=rng.integers(50, size=size) / 2,
        g=pl.Series(rng.choice(["x", "y"], size)),
        truth=pl.Series(truth),
        answer=pl.Series(np.where(frame["label"], truth, "c")),
        old_right=rng.integers(2, size=size),
    )


def combined(rng, kind, sign):
    """A configuration with a random choice of features."""

    def maybe(**keys):
        return keys if rng.random() < 0.6 else {}

    data = {"direction": "higher" if sign > 0 else "lower", "groups": ["g"], "amount": "eur"}
    data["max_amount"] = 20
    policy, dearest = {"threshold": sign * 0.6}, {"each": 1, "per_amount": 0.3}
    if kind in ("threshold", "band"):
        names, more = ["recall", "precision", "miss_rate", "npv", "flag_rate"], {}
        costs = {"false_negative": 4} | maybe(false_negative=dearest)
        if kind == "band":
            costs["abstain"], policy["abstain_from"] = 0.4, sign * 0.4
            more = maybe(review={"recall": 0.9, "specificity": 0.95})
    else:
        names, more, costs = ["risk", "coverage"], {}, {"abstain": 0.6} | maybe(error=dearest)
        answers = {"correct": "label"} if kind == "correct" else {"prediction": "answer", "label": "truth"}
        data |= {"task": "selective", **answers}
    baseline = {"score": "old", **policy} | (maybe(correct="old_right") if kind == "correct" else {})
    gates = [
        f"{rng.choice(names)}<=0.5{rng.choice(['', ' by amount'])}{scope}"
        for scope in ("", " by g", " between g", " against baseline")
    ]
    data |= maybe(resolution=0.1)
    return {"data": data, "costs": costs, "policy": policy, "baseline": baseline, "gate": gates, **more}


def values(part, place=()):
    """Every point estimate, by its place in the result."""
    if isinstance(part, dict) and "standing" in part:
        yield place, part["value"]
    elif isinstance(part, dict | list):
        for key, each in part.items() if isinstance(part, dict) else enumerate(part):
            if key not in BY_ROW_COUNT:
                yield from values(each, (*place, key))


@pytest.mark.parametrize("sign", [1, -1], ids=["higher", "lower"])
@pytest.mark.parametrize("kind", KINDS)
def test_weights_in_any_unit_and_order_give_the_estimates_of_repeated_rows(kind, sign):
    rng = np.random.default_rng([KINDS.index(kind), sign + 1])
    frame, config = scored(rng, sign), combined(rng, kind, sign) | {"gate": []}  # copies would stop a test
    weighted = signoff.evaluate(
        frame.with_columns(pl.col("w") * 0.37).sample(fraction=1, shuffle=True, seed=0),
        config | {"data": config["data"] | {"weight": "w", "max_weight": 6}},
    )
    repeated = signoff.evaluate(frame[np.repeat(np.arange(len(frame)), frame["w"])], config)
    found, expected = (dict(values(each.contents.stored.as_json())) for each in (weighted, repeated))
    assert len(expected) > 25 and found == pytest.approx(expected)
    assert weighted.optimum.total_cost / len(frame) == pytest.approx(
        repeated.optimum.total_cost / frame["w"].sum()
    )

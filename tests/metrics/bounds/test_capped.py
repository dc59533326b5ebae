"""The bounds under a cap and with measured rates, against Dirichlet draws and SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import signoff

DRAWS = 40_000
CAP = 150


def payments(seed, size=500):
    """Synthetic payments, of which a few customers make many."""
    rng = np.random.default_rng(seed)
    label = rng.random(size) < 0.5
    return pl.DataFrame(
        {
            "score": rng.normal(size=size) + 2.4 * (label - 0.5),
            "label": label.astype(int),
            "eur": rng.lognormal(3.5, 1, size).round(2),
            "who": (150 * rng.random(size) ** 1.5).astype(int),
            "w": np.where(label, 1.0, 4.0),
        }
    )


def estimate(frame, gate, costs=None, **data):
    config = {"data": {"amount": "eur", "max_amount": CAP} | data, "policy": {"threshold": 0}, "gate": [gate]}
    return signoff.evaluate(frame, config | {"costs": costs or {}}).gates[0].estimate


def dirichlet_upper(totals, sizes, phantoms):
    weights = np.random.default_rng(0).exponential(size=(DRAWS, len(totals) + 1))
    total, size, own = weights[:, 1:] @ totals, weights[:, 1:] @ sizes, weights[:, 0]
    return np.quantile(np.max([(total + own * e) / (size + own * m) for e, m in phantoms], axis=0), 0.95)


def by_unit(frame, column, values):
    units = frame[column].to_numpy() if column else np.arange(len(frame))
    return np.bincount(units, values)


@pytest.mark.parametrize("cluster", [None, "who"])
@pytest.mark.parametrize("large_ones_are_caught", [False, True])
def test_missed_money_gets_the_worse_of_the_scaled_and_the_full_bound(cluster, large_ones_are_caught):
    frame = payments(1)
    shift = (9 if large_ones_are_caught else -9) * (pl.col("eur") > CAP) * pl.col("label")
    frame = frame.with_columns(score=pl.col("score") + shift)
    at_stake = (frame["eur"] * frame["label"]).to_numpy()
    sizes, missed = (
        by_unit(frame, cluster, each) for each in (at_stake, at_stake * (frame["score"] < 0).to_numpy())
    )
    kept = CAP / np.maximum(sizes, CAP)
    scaled = dirichlet_upper(missed * kept, sizes * kept, [(CAP, CAP)])
    full = dirichlet_upper(missed, sizes, [(max(CAP, missed.max()),) * 2])
    assert (scaled > full) == large_ones_are_caught

    found = estimate(frame, {"measure": "miss_rate", "by_amount": True, "max": 0.5}, cluster=cluster)
    assert found.upper == pytest.approx(max(scaled, full), rel=0.015)
    assert found.value == pytest.approx(missed.sum() / sizes.sum())
    assert found.above_cap == pytest.approx(1 - (sizes * kept).sum() / sizes.sum())
    assert (found.formula, found.standing, found.max_amount) == ("gaffke-capped/1", "guaranteed", CAP)


def test_the_phantom_of_a_cost_has_the_cap_and_the_fixed_costs_of_the_largest_cluster():
    frame, cap = payments(2), 5000
    flagged, positive = (frame["score"] >= 0).to_numpy(), frame["label"].to_numpy() == 1
    costs = np.where(positive, ~flagged * frame["eur"].to_numpy(), flagged * 40.0)
    totals, sizes = by_unit(frame, "who", costs), by_unit(frame, "who", np.ones(len(frame)))
    largest = sizes.max()
    due = dirichlet_upper(totals, sizes, [(cap, 1), (cap + 40 * (largest - 1), largest)])
    prices = {"false_positive": 40, "false_negative": {"per_amount": 1}}
    found = estimate(frame, {"measure": "cost", "max": 99}, prices, cluster="who", max_amount=cap)
    assert found.upper == pytest.approx(due, rel=0.015)
    assert (found.largest_unit, found.above_cap) == (largest, 0)


def test_genuine_payments_and_their_weights_do_not_move_a_bound_on_missed_money():
    frame, gate = payments(3), {"measure": "miss_rate", "by_amount": True, "max": 0.5}
    busier = frame.with_columns(eur=pl.col("eur") * (100 - 99 * pl.col("label")))
    plain = estimate(frame, gate, cluster="who")
    for other in (
        estimate(busier, gate, cluster="who"),
        estimate(frame.with_columns(w=3 * pl.col("w")), gate, cluster="who", weight="w", drawn_by="label"),
    ):
        assert (other.upper, other.above_cap) == pytest.approx((plain.upper, plain.above_cap), rel=2e-3)


def test_a_count_stands_for_so_many_rows_under_the_cap():
    frame, gate = payments(4, 200), {"measure": "miss_rate", "by_amount": True, "max": 0.5}
    counted = estimate(frame.with_columns(n=3), gate, cluster="who", count="n")
    assert counted.upper == pytest.approx(estimate(pl.concat([frame] * 3), gate, cluster="who").upper)


def cells(tp, fp, fn, tn, reviewed=0):
    rows = {"score": [0.9, 0.9, 0.1, 0.1, 0.5], "label": [1, 0, 1, 0, 1], "n": [tp, fp, fn, tn, reviewed]}
    return pl.DataFrame(rows).filter(pl.col("n") > 0)


@pytest.mark.parametrize("found", [26, 30])
def test_reviewers_counts_enter_at_their_own_limit_with_half_of_the_error_level(found):
    def miss_rate(recall, confidence):
        config = {
            "data": {"count": "n"},
            "costs": {"abstain": 0.1},
            "review": {"recall": recall},
            "policy": {"threshold": 0.7, "abstain_from": 0.3},
            "bounds": {"confidence": confidence},
        }
        return signoff.evaluate(cells(600, 20, 20, 900, reviewed=380), config).measures["miss_rate"]

    measured = miss_rate(f"{found}/30", 0.95)
    at_limit = miss_rate(round(float(beta.ppf(0.025, found, 31 - found)), 9), 0.975)
    assert measured.upper == pytest.approx(at_limit.upper)
    assert measured.value == pytest.approx((20 + 380 * (1 - found / 30)) / 1000)


def test_a_counted_prevalence_widens_only_the_measures_that_follow_it():
    def measures(prevalence, confidence=0.95):
        data = {"count": "n", "prevalence": prevalence}
        config = {"data": data, "policy": {"threshold": 0.5}, "bounds": {"confidence": confidence}}
        return signoff.evaluate(cells(270, 12, 30, 588), config).measures

    measured, known = measures("30/1000"), measures(0.03)
    low, high = (
        measures(float(share), 0.975) for share in (beta.ppf(0.025, 30, 971), beta.ppf(0.975, 31, 970))
    )
    precision = measured["precision"]
    assert (precision.lower, precision.upper) == pytest.approx(
        (low["precision"].lower, high["precision"].upper)
    )
    assert precision.value == known["precision"].value
    assert measured["recall"] == known["recall"]

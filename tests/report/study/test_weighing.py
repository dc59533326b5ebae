"""Prevalence, weights, amounts and reviewers, against scikit-learn and brute force."""

from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from support.oracles import generators
from support.projects import ONE_FILE, TWO_FILES, fixed, gate, rows, sized, state, with_ids
from support.reading import read
from support.records import forge, reseal, setting

import signoff
from signoff.metrics.bounds import moments
from signoff.metrics.core import pricing
from signoff.report.study.conclusions import conclude

FRAME = sized(rows(1, 800, digits=2)).with_columns(
    old=(pl.col("score") + pl.col("score").shuffle(1)) / 2, g=pl.int_range(pl.len()) % 3
)
HALF = {"policy": {"threshold": 0.5}}
BY_AMOUNT = {"false_positive": 3, "false_negative": {"each": 1, "per_amount": 0.2}}


def class_weights(frame, prevalence):
    share = frame["label"].mean()
    return np.where(frame["label"], prevalence / share, (1 - prevalence) / (1 - share))


@pytest.mark.parametrize("drawn", [{"weight": "w"}, {"prevalence": 0.02}])
def test_every_figure_matches_scikit_learn(drawn):
    frame = FRAME.with_columns(w=FRAME["w"] if "weight" in drawn else class_weights(FRAME, 0.02))
    data = drawn | {"scale": "probability", "groups": ["g"]}
    result = signoff.evaluate(frame, HALF | {"data": data, "baseline": {"score": "old", "threshold": 0.4}})

    def assert_matches(part, rows, score="score", threshold=0.5):
        truth, flagged, weights = rows["label"], rows[score] >= threshold, {"sample_weight": rows["w"]}
        found = [part.ranking.average_precision, part.ranking.roc_auc]
        found += [part.measures[name] for name in ("precision", "recall", "cost")]
        assert [each.value for each in found] == pytest.approx(
            [
                metrics.average_precision_score(truth, rows[score], **weights),
                metrics.roc_auc_score(truth, rows[score], **weights),
                metrics.precision_score(truth, flagged, **weights),
                metrics.recall_score(truth, flagged, **weights),
                metrics.zero_one_loss(truth, flagged, **weights),
            ],
            rel=1e-10,
        )
        assert (part.counts.rows, part.outcome.tp) == (len(rows), (flagged & (truth == 1)).sum())
        assert part.ranking.roc_auc.formula == ("sandwich/1" if score == "score" else "logit/1")

    assert_matches(result, frame)
    assert_matches(result.groups["g"]["1"], frame.filter(g=1))
    assert_matches(result.comparison.baseline, frame, "old", 0.4)
    costs = result.measures["cost"].value - result.comparison.baseline.measures["cost"].value
    assert result.comparison.cost.value == pytest.approx(costs)

    truth, score, weight = (frame[name].to_numpy() for name in ("label", "score", "w"))
    fitted = IsotonicRegression().fit_transform(score, truth, sample_weight=weight)
    brier, refitted = (
        metrics.brier_score_loss(truth, each, sample_weight=weight) for each in (score, fitted)
    )
    assert (result.calibration.brier, result.calibration.miscalibration) == pytest.approx(
        (brier, brier - refitted)
    )
    precision, recall, _ = metrics.precision_recall_curve(truth, score, sample_weight=weight)
    table = result.tables()["thresholds"][1:].reverse()
    assert table.select("precision", "recall").to_numpy() == pytest.approx(np.c_[precision, recall][:-1])


def cheapest_by_brute_force(frame, costs, review, limit):
    """The least cost per case, and how many policies have it."""
    entries = [
        [Fraction(str(value)) for value in row] for row in frame.select("score", "label", "w", "eur").rows()
    ]
    edges, found = [2, *sorted({entry[0] for entry in entries}, reverse=True)], []
    missed, misjudged = (1 - Fraction(str(review.get(key, 1))) for key in ("recall", "specificity"))

    def price(name, amount):
        return sum(
            Fraction(str(costs[name][key])) * each for key, each in (("each", 1), ("per_amount", amount))
        )

    for flag, clear in (
        combinations_with_replacement(edges, 2) if "abstain" in costs else zip(edges, edges, strict=True)
    ):
        total = misses = reviews = Fraction()
        for score, positive, weight, amount in entries:
            reviewed = clear <= score < flag
            erring = (missed if positive else misjudged) if reviewed else (score >= flag) != positive
            total += weight * erring * price("false_negative" if positive else "false_positive", amount)
            total += weight * price("abstain", amount) if reviewed else 0
            misses, reviews = misses + weight * erring * positive, reviews + weight * reviewed
        whole, positives = (sum(entry[2] * (entry[1] or every) for entry in entries) for every in (1, 0))
        value = {"miss_rate": misses / positives, "abstain_rate": reviews / whole}[limit["measure"]]
        if Fraction(str(limit.get("min", 0))) <= value <= Fraction(str(limit.get("max", 1))):
            found.append(total / whole)
    return (min(found), found.count(min(found))) if found else None


@pytest.mark.parametrize("band", [False, True])
@pytest.mark.parametrize("rough", [False, True])
def test_the_optimum_and_its_ties_are_exact(monkeypatch, band, rough):
    monkeypatch.setattr(pricing, "_FEW", 0 if rough else 10**9)
    most_ties = 0
    for rng in generators(60):
        size = int(rng.integers(3, 10))
        frame = pl.DataFrame(
            {
                "score": rng.integers(8, size=size) / 10,
                "label": [1, *rng.integers(2, size=size - 1)],
                "w": [0.3, 0.1, *rng.choice([0.1, 0.2, 0.3], size - 2)],
                "eur": rng.choice([0, 0.1, 0.2, 0.3], size),
            }
        )
        names = ("false_positive", "false_negative", "abstain")[: 2 + band]
        unit = 0.1234567890123457 if rough else 1  # too many digits for 64 bits
        costs = {
            name: {"each": unit * int(rng.integers(3)), "per_amount": 10 * int(rng.integers(2))}
            for name in names
        }
        review = {"recall": rng.choice([0.5, 1]), "specificity": rng.choice([0.9, 1])} if band else {}
        limit = {
            "measure": rng.choice(["miss_rate", "abstain_rate"]),
            rng.choice(["min", "max"]): rng.choice([0, 0.25, 0.5]),
        }
        config = {
            "data": {"weight": "w", "amount": "eur"},
            "costs": costs,
            "constraint": [limit],
            "review": review or None,
        }
        found = signoff.evaluate(frame, config).choice.selection.chosen
        expected = cheapest_by_brute_force(frame, costs, review, limit)
        assert (found and (found.total_cost, found.ties)) == (
            expected and (float(expected[0] * size), expected[1])
        )
        most_ties = max(most_ties, found.ties if found else 0)
    assert most_ties > 2


def findings(frame, **config):
    fields = signoff.evaluate(frame, config).contents.stored.as_json()
    return {
        name: part
        for name, part in fields.items()
        if name not in ("digest", "issued", "settings", "provenance")
    }


@pytest.mark.parametrize("weight", [1, 7.5])
def test_equal_weights_give_the_unweighted_result_exactly(weight):
    gates = [{"measure": "recall", "min": 0.7}]
    weighted = findings(FRAME.with_columns(w=weight), data={"weight": "w"}, gate=gates)
    assert (weighted, weighted["evidence"]) == (findings(FRAME, gate=gates), "certified")


@pytest.mark.parametrize("factor", [1000, 1 / 3])
@pytest.mark.parametrize("weights", [pl.col("w"), pl.col("w").ceil()], ids=["uneven", "whole"])
def test_scaling_all_weights_changes_nothing(weights, factor):
    def figures(frame):
        result = signoff.evaluate(frame, {"data": {"weight": "w", "amount": "eur"}, "costs": BY_AMOUNT})
        bounds = [end for each in result.measures.values() for end in (each.value, each.lower, each.upper)]
        return [result.policy.threshold, result.optimum.total_cost, result.ranking.roc_auc.value, *bounds]

    assert figures(FRAME.with_columns(w=weights * factor)) == pytest.approx(
        figures(FRAME.with_columns(w=weights)), rel=1e-9
    )


def test_the_digest_does_not_depend_on_the_order_of_the_rows():
    config = {"data": {"weight": "w", "amount": "eur", "cluster": "c"}, "costs": BY_AMOUNT}
    frame = FRAME.with_columns(c=pl.int_range(pl.len()) % 500)
    assert signoff.evaluate(frame, config).digest == signoff.evaluate(frame.reverse(), config).digest


@pytest.mark.parametrize("clusters", [None, 150, 3000])
def test_a_bound_is_the_dirichlet_quantile_with_the_worst_phantom(clusters):
    frame = sized(rows(2, 6000)).with_columns(c=pl.int_range(pl.len()) % (clusters or 6000))
    data = {"weight": "w", "max_weight": 8, "amount": "eur", "max_amount": 2000, "cluster": clusters and "c"}
    cost = signoff.evaluate(frame, HALF | {"data": data, "costs": BY_AMOUNT}).measures["cost"]
    flagged, positive = pl.col("score") >= 0.5, pl.col("label") == 1
    each = (
        pl.when(flagged & ~positive)
        .then(3)
        .when(~flagged & positive)
        .then(1 + 0.2 * pl.col("eur"))
        .otherwise(0)
    )
    units = frame.group_by("c").agg(total=(each * pl.col("w")).sum(), size=pl.col("w").sum()).sort("c")
    phantom = 8 * 6000 // (clusters or 6000)
    dearest = 8 * 401 + 3 * (phantom - 8)  # one miss with the whole cap, and false flags besides
    weights = np.random.default_rng(0).standard_exponential((6000, len(units) + 1), np.float32)
    for worst, bound, beyond in ((dearest, cost.upper, np.greater), (0, cost.lower, np.less)):
        means = weights @ np.append(units["total"], worst) / (weights @ np.append(units["size"], phantom))
        assert beyond(means, bound).mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("cluster", [None, "c"])
def test_pooling_moves_a_bound_by_a_thousandth_of_its_reach_at_most(monkeypatch, cluster):
    frame = sized(rows(2, 3000)).with_columns(c=pl.int_range(pl.len()) // 4)
    config = HALF | {"data": {"weight": "w", "amount": "eur", "cluster": cluster}, "costs": BY_AMOUNT}
    pooled = signoff.evaluate(frame, config)
    monkeypatch.setattr(moments, "MOST_POOLS", 10**6)
    finer = signoff.evaluate(frame, config)
    assert len(pooled.outcome.sizes.pools) <= 400 < len(finer.outcome.sizes.pools)
    for name in ("cost", "precision", "miss_rate"):
        own, other = pooled.measures[name], finer.measures[name]
        assert own.upper == pytest.approx(other.upper, abs=(other.upper - other.value) / 1000)


COUNTED = {"score": [1, 0, 1, 0], "label": [1, 1, 0, 0], "n": [270, 30, 12, 588], "w": [1, 1, 50, 50]}


def test_only_a_cap_that_is_known_gives_a_guarantee():
    def recall(**data):
        return signoff.evaluate(COUNTED, HALF | {"data": {"count": "n", "weight": "w"} | data}).measures[
            "recall"
        ]

    seen, stated, by_label = recall(), recall(max_weight=50), recall(drawn_by="label")
    assert 1 - seen.lower == pytest.approx(0.4017247, abs=1e-7) == 1 - stated.lower
    assert (seen.standing, seen.largest_weight, stated.standing) == ("approximate", 50, "guaranteed")
    assert (by_label.lower, by_label.standing) == (pytest.approx(beta.ppf(0.05, 270, 31)), "guaranteed")
    assert recall(max_weight=500).lower < stated.lower


def test_a_stated_prevalence_melds_a_rate_and_bounds_each_class_s_cost_at_half_the_error_level():
    found = signoff.evaluate(COUNTED, HALF | {"data": {"count": "n", "prevalence": 0.01}}).measures
    few_hits, many_alarms = beta.ppf(0.025, 270, 31), beta.isf(0.025, 13, 588)
    hits, more, fewer = beta.rvs([270, 13, 12], [31, 588, 589], size=(400_000, 3), random_state=0).T
    assert found["precision"].lower == pytest.approx(np.quantile(hits / (hits + 99 * more), 0.05), rel=0.005)
    assert found["cost"].upper == pytest.approx(0.01 * (1 - few_hits) + 0.99 * many_alarms)
    assert found["flag_rate"].lower == pytest.approx(np.quantile(0.01 * hits + 0.99 * fewer, 0.05), rel=0.005)
    assert (found["recall"].lower, found["precision"].standing) == (
        pytest.approx(beta.ppf(0.05, 270, 31)),
        "guaranteed",
    )


def test_a_band_of_score_that_was_not_seen_may_hold_the_heaviest_rows():
    given = {"score": [0.9, 0.6, 0.2], "label": [1, 0, 0], "w": [1, 1, 40]}
    assert read(given, weight="w", drawn_by=[0.5]).first.cases.scale.only_seen == ()
    scale = read(given, weight="w", drawn_by=[0.5, 0.95]).first.cases.scale
    assert (scale.heaviest, scale.only_seen) == (((40, 40), (1, 1), (40, 40)), ("weight",))


def test_with_no_cap_a_bound_says_which_amounts_it_is_for_and_counts_those_of_both_splits(project):
    first, second = sized(rows(1, 2000, gap=4)), sized(rows(2, 4000, gap=4), seed=1)
    first = first.with_columns(eur=pl.when(pl.int_range(pl.len()) == 0).then(1234.5).otherwise("eur"))
    settings = TWO_FILES + 'amount = "eur"\n[costs]\nfalse_negative = { per_amount = 1 }\n'
    ran = project.data(validation=first, test=second).report(settings)
    assert "only if no amount exceeds the largest seen, 1,234.5" in " ".join(ran.html.split())


def test_reviewers_errors_reach_the_miss_rate_the_cost_and_the_totals():
    given = {"score": [0.9, 0.4, 0.4, 0.1, 0.1], "label": [1, 1, 0, 1, 0], "n": [60, 30, 100, 10, 800]}
    config = {
        "model": {"name": "m", "version": "1", "volume": 20_000, "per": "week"},
        "data": {"count": "n"},
        "costs": {"false_positive": 2, "false_negative": 10, "abstain": 0.5},
        "policy": {"threshold": 0.7, "abstain_from": 0.3},
        "review": {"recall": 0.8, "specificity": 0.95},
    }
    result = signoff.evaluate(given, config)
    missed, costing = result.measures["miss_rate"], conclude(result.contents.record.findings[0]).costing
    assert (missed.k, missed.n, missed.value, missed.method) == (10, 100, 0.16, "gaffke")
    assert (costing.period_cost, costing.workload["abstained"]) == pytest.approx(
        (20 * (65 + 100 + 60 + 10), 2600)
    )


@pytest.mark.parametrize(
    "settings",
    [
        'weight = "w"\nmax_weight = 5\n' + gate("recall", "min", 0.5),
        "prevalence = 0.1\n" + gate("precision", "min", 0.3),
        'amount = "eur"\nmax_amount = 200\n' + gate("recall", "min", 0.5) + "by_amount = true\n",
        "[costs]\nabstain = 0.2\n[review]\nrecall = 0.9\n" + gate("miss_rate", "max", 0.5),
    ],
)
def test_what_needs_test_rows_is_not_certified_and_a_share_provides_them(project, settings):
    project.data(scores=sized(rows(1, 3000)))
    assert state(project.report(ONE_FILE + settings)) == (0, "held-out", "pass")
    assert state(project.report(ONE_FILE + "test_share = 0.5\n" + settings)) == (0, "held-out", "pass")
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


@pytest.mark.parametrize(
    "change", ["prevalence = 0.5\n", 'weight = "w"\nmax_weight = 5\n', 'amount = "eur"\nmax_amount = 9000\n']
)
def test_another_sampling_setting_on_spent_rows_is_exploratory(project, change):
    rest = fixed(0.5) + gate("precision", "min", 0.5)
    assert project.data(scores=FRAME).report(ONE_FILE + rest).status == 0
    assert state(project.report(ONE_FILE + 'prevalence = "sample"\nweight = false\n' + rest))[0] == 0
    assert state(project.report(ONE_FILE + change + rest))[:2] == (3, "exploratory")


def test_a_larger_share_after_a_draft_takes_rows_that_were_seen(project):
    project.data(scores=rows(1, 3000, digits=1)).report(
        ONE_FILE + "test_share = 0.3\n" + gate("recall", "min", 0.5), "--draft"
    )
    assert (
        state(project.report(ONE_FILE + "test_share = 0.5\n" + gate("recall", "min", 0.5)))[1]
        == "exploratory"
    )


def test_split_by_time_a_cluster_may_be_on_both_sides(project):
    frame = with_ids(rows(1, 3000)).with_columns(
        c=pl.col("id") % 900, t=pl.date(2026, 1, 1) + pl.duration(days=pl.col("id") // 30)
    )
    settings = ONE_FILE + 'cluster = "c"\ntime = "t"\ntest_from = 2026-02-15\n' + gate("recall", "min", 0.7)
    ran = project.data(scores=frame).report(settings)
    assert (state(ran), ran.result["counts"]["rows"]) == ((0, "held-out", "pass"), 1650)


@pytest.mark.parametrize(
    ("asked", "stated", "measure", "status"),
    [
        ("[0.01, 0.05]", "", "precision", 2),
        ("[0.9]", "", "cost", 2),
        ("[0.01, 0.3]", "", "precision", 0),
        ("[0.01]", "", "recall", 0),
        ("[0.01]", 'prevalence = "sample"\n', "precision", 0),
    ],
)
def test_base_rates_far_from_the_rows_are_refused_before_any_row_is_spent(
    project, asked, stated, measure, status
):
    settings = (
        ONE_FILE + stated + fixed(0.5) + gate(measure, "min", 0.05) + f"[sensitivity]\nprevalence = {asked}\n"
    )
    ran = project.data(scores=FRAME).report(settings)
    assert (ran.status, (project.path / "signoff-ledger.jsonl").exists()) == (status, status == 0)
    assert status or ("% positive" in ran.html) == (measure == "precision")


WEIGHED = (
    ONE_FILE
    + 'weight = "w"\nmax_weight = 5\namount = "eur"\nmax_amount = 60\ngroups = ["g"]\n'
    + "[costs]\nfalse_negative = { per_amount = 0.1 }\n"
    + fixed(0.5)
    + gate("recall", "min", 0.5)
    + '[baseline]\nscore = "old"\nthreshold = 0.4\n'
)


@pytest.mark.parametrize(
    "place",
    [
        "outcome.sizes.weights.4",
        "outcome.sizes.amounts.4",
        "outcome.sizes.pools.0.sums.0",
        "outcome.sizes.heaviest.4",
        "groups.g.0.outcome.sizes.weights.0",
        "comparison.joint_sizes.amounts.0",
        "counts.share_in_service",
    ],
)
def test_verify_catches_an_edited_weight(project, place):
    folder = project.data(scores=FRAME).report(WEIGHED).folder
    assert project.run("verify", "out").status == 0
    forge(folder, setting(place, 10**13))
    assert project.run("verify", "out").status == 1


def test_a_weighed_report_loads_from_its_pdf_and_its_table_is_checked(project):
    folder = project.data(scores=FRAME).report(WEIGHED, pdf=True).folder
    table = pl.read_csv(folder / "thresholds.csv")
    assert signoff.load(folder / "report.pdf").tables()["thresholds"].equals(table)
    table.with_columns(pl.col("service_fp") * (1 - 0.1 * (pl.col("fp") < 100))).write_csv(
        folder / "thresholds.csv"
    )
    reseal(folder)
    assert project.run("verify", "out").status == 1


def test_a_policy_frozen_on_weighed_rows_is_checked_on_plain_ones_and_the_reverse(project):
    project.data(scores=FRAME).report(WEIGHED, out="first")
    plain = project.data(scores=rows(5)).report(ONE_FILE + '[policy]\nfrom = "first/policy.json"\n')
    assert plain.result["drift"]["shifts"][0]["then"]["value"] == pytest.approx(
        np.average(FRAME["label"], weights=FRAME["w"])
    )
    project.data(scores=rows(6)).report(ONE_FILE + fixed(0.5), out="second")
    again = project.data(scores=sized(rows(7))).report(
        ONE_FILE
        + 'amount = "eur"\n[costs]\nfalse_negative = { per_amount = 1 }\n'
        + '[policy]\nfrom = "second/policy.json"\n'
    )
    assert (again.result["drift"]["shifts"][-1]["then"]["value"], "cannot be compared" in again.html) == (
        None,
        True,
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("prevalence = 3\n", "data.prevalence: 3 must be less than 1"),
        ('prevalence = "1%"\n', "must be a share, such as 0.003, counts such as"),
        ("weight = true\n", "must be the name of a column, or false"),
        ('weight = "w"\nprevalence = 0.1\n', "give either weight or prevalence"),
        ("drawn_by = [0.5]\n", "needs the weight column"),
        ('weight = "w"\ndrawn_by = "score"\n', 'must be "label", or a list'),
        ('time = "t"\ntest_from = "1/10/2026"\n', "must be a date such as 2026-10-01"),
        ('test_share = 0.5\nsplit = "s"\n', "keep one of them"),
        ("[costs]\nfalse_negative = { per_amount = 1 }\n", "name the amount column"),
        ("[costs]\nfalse_negative = { per_amout = 1 }\n", "did you mean per_amount?"),
        ('amount = "eur"\n[costs]\nfalse_negative = { per_amount = -1 }\n', "at least as much"),
        ("[review]\nrecall = 0.8\n", "applies only to a review band"),
        (
            "[costs]\nabstain = 1\n[review]\nrecall = 85\n",
            "review.recall: 85 must be less than or equal to 1",
        ),
        (gate("recall", "min", 0.5) + "by_amount = true\n", "needs the amount column"),
    ],
)
def test_a_configuration_that_makes_no_sense_gets_one_line(project, settings, words):
    ran = project.data(scores=FRAME).report(ONE_FILE + settings)
    assert (ran.status, words in ran.err, ran.err.count("\n")) == (2, True, 1), ran.err


def test_equal_weights_say_nothing_of_a_band_that_has_no_row():
    frame = FRAME.filter(pl.col("score") >= 0.3).with_columns(w=1)
    config = {"policy": {"threshold": 0.5}, "gate": ["recall>=0.5"]}
    result = signoff.evaluate(frame, config | {"data": {"weight": "w", "drawn_by": [0.3]}})
    assert (result.design, result.counts.scale.only_seen) == ("weighted", ("weight",))

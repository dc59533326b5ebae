"""Caps as a user meets them: the stop, `init`, a draft, the claims, and what keeps a gate open."""

import html
import re
import tomllib

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from support.projects import ONE_FILE, TWO_FILES, fixed, gate, rows, sized, snapshot
from support.records import forge, setting

import signoff

MONEY = gate("miss_rate", "max", 0.3) + "by_amount = true\n"
AMOUNTS = 'amount = "eur"\n'
FRAME = sized(rows(1, 1500, digits=6))
CUSTOMERS = FRAME.with_columns(customer_id=pl.int_range(pl.len()) // 3)


def share_under(frame, cap):
    amounts = frame.filter(pl.col("label") == 1)["eur"]
    return amounts.clip(upper_bound=cap).sum() / amounts.sum()


@pytest.mark.parametrize(
    ("frame", "keys", "gates", "line"),
    [
        (FRAME, AMOUNTS, MONEY, "max_amount = 75"),
        (FRAME, 'weight = "w"\n', gate("recall", "min", 0.7), "max_weight = 5"),
        (
            FRAME.with_columns(w=20 - 19 * pl.col("label")),
            'weight = "w"\n',
            gate("recall", "min", 0.7),
            'drawn_by = "label"',
        ),
    ],
)
def test_a_gate_with_no_cap_stops_and_the_line_that_it_gives_works(project, frame, keys, gates, line):
    project.data(scores=frame).configure(ONE_FILE + keys + fixed(0.5) + gates)
    before = snapshot(project.path)
    stopped = project.report()
    assert (stopped.status, stopped.out, snapshot(project.path)) == (2, "", before)
    assert line in stopped.err
    assert project.report(f"{ONE_FILE}{keys}{line}\n{fixed(0.5)}{gates}").status == 0


def test_init_writes_the_caps(project):
    project.data(scores=CUSTOMERS)
    options = [
        "--weight",
        "w",
        "--amount",
        "eur",
        "--gate",
        "miss_rate<=0.3 by amount",
        "--test-share",
        "0.5",
    ]
    costs = ["--false-positive", "1", "--false-negative", "4", "--direction", "higher"]
    assert project.run("init", "scores.csv", *options, *costs, "--cluster", "customer_id").status == 0
    data = tomllib.loads((project.path / "signoff.toml").read_text())["data"]
    assert data["max_weight"] == 5 and 50 <= data["max_amount"] <= 200
    assert project.report().status != 2


def test_a_draft_compares_caps_and_agrees_with_its_own_chance(project):
    project.data(validation=FRAME, test=sized(rows(2, 500, digits=6), 2))
    uncapped = project.report(TWO_FILES + AMOUNTS + fixed(0.5) + MONEY, "--draft")
    assert "cap-missing" in uncapped.warnings and "of the money" in uncapped.out
    choice = project.report(f"{TWO_FILES}{AMOUNTS}max_amount = 2000\n{fixed(0.5)}{MONEY}", "--draft").result[
        "choice"
    ]
    caps, shares, chances = (
        [each[key] for each in choice["caps"]] for key in ("max_amount", "share", "chance")
    )
    assert shares == pytest.approx([share_under(FRAME, cap) for cap in caps], abs=1e-6)
    assert chances == sorted(chances, reverse=True) and chances[0] > chances[-1] + 0.3
    assert (caps[-1], chances[-1]) == (2000, choice["outlook"]["chance"])


def test_caps_are_part_of_the_claim_wherever_it_is_printed(project):
    keys = f'{ONE_FILE}{AMOUNTS}max_amount = 100\ncluster = "customer_id"\n[costs]\nunit = "EUR"\n'
    ran = project.data(scores=CUSTOMERS).report(keys + fixed(0.5) + MONEY + gate("recall", "min", 0.7))
    assert ran.status == 0
    for text in (
        ran.out,
        (ran.folder / "summary.md").read_text("utf-8"),
        re.sub("<[^>]*>", "", html.unescape(ran.html)),
    ):
        words = " ".join(text.split())
        assert "for more than 100 EUR" in words and "as more than 3 positives" in words
        assert "of the money at stake lies above the cap" in words
    assert "counting no customer for more than" in ran.out


@pytest.mark.parametrize(("name", "value"), [("max_amount", 1000), ("above_cap", 0), ("upper", 0.12)])
def test_verify_checks_a_capped_claim(project, name, value):
    ran = project.data(scores=FRAME).report(f"{ONE_FILE}{AMOUNTS}max_amount = 60\n{fixed(0.5)}{MONEY}")
    assert project.run("verify", "out").status == 0
    forge(ran.folder, setting(f"gates.0.estimate.{name}", value))
    checked = project.run("verify", "out")
    assert checked.status == 1 and f"estimate.{name}" in checked.out + checked.err


def test_with_no_review_a_claim_about_misses_leaves_reviews_out(project):
    band = "[costs]\nabstain = 0.1\n" + fixed(0.6) + "abstain_from = 0.4\n" + gate("miss_rate", "max", 0.3)
    ran = project.data(scores=FRAME).report(ONE_FILE + band)
    assert "cleared without review" in ran.out and "positives are cleared without review" in ran.html


@pytest.mark.parametrize("counts", ["31/30", "0/30", "26 of 30"])
def test_impossible_counts_are_refused(counts):
    for tables in ({"data": {"prevalence": counts}}, {"costs": {"abstain": 1}, "review": {"recall": counts}}):
        with pytest.raises(signoff.ConfigError, match='counts such as "26/30'):
            signoff.evaluate(FRAME, tables)


BUSY = FRAME.with_columns(customer_id=pl.int_range(pl.len()).clip(lower_bound=200))
RECALL = {"measure": "recall", "min": 0.8}
MISSED_MONEY = {"measure": "miss_rate", "by_amount": True, "max": 0.2}


@pytest.mark.parametrize(
    ("frame", "data", "limit", "driver", "words"),
    [
        (FRAME.head(100), {}, RECALL, "few-cases", "there are few positives"),
        (FRAME, {"amount": "eur", "max_amount": 5000}, MISSED_MONEY, "cap", "A lower max_amount"),
        (BUSY, {"cluster": "customer_id"}, RECALL, "large-cluster", "One large cluster"),
        (FRAME, {"weight": "w", "max_weight": 500}, RECALL, "heavy-row", "The largest weight"),
        (
            FRAME,
            {"prevalence": "3/10"},
            {"measure": "precision", "min": 0.6},
            "prevalence",
            "Measure the prevalence",
        ),
        (
            FRAME.with_columns(site=pl.int_range(pl.len()) < 100),
            {"groups": ["site"]},
            RECALL | {"by": "site"},
            "small-group",
            "Only that group",
        ),
    ],
)
def test_an_open_gate_names_what_drives_its_bound(frame, data, limit, driver, words):
    result = signoff.evaluate(frame, {"data": data, "policy": {"threshold": 0.5}, "gate": [limit]})
    assert [each.driver for each in result.gates if each.driver] == [driver]
    assert words in " ".join(str(result).split())


def test_the_suggested_size_under_a_cap_would_do_and_is_not_far_too_large():
    config = {
        "data": {"amount": "eur", "max_amount": 5000},
        "policy": {"threshold": 0.5},
        "gate": [MISSED_MONEY],
    }
    growth = signoff.evaluate(FRAME, config).gates[0].fresh_sample.rows / len(FRAME)

    def verdict(times):
        counted = config | {"data": config["data"] | {"count": "n"}}
        return signoff.evaluate(FRAME.with_columns(n=int(np.ceil(times))), counted).verdict

    assert (verdict(growth), verdict(growth / 2.5)) == ("pass", "inconclusive")


def test_no_size_is_given_that_nobody_could_collect():
    config = {
        "data": {"amount": "eur", "max_amount": 1e9},
        "policy": {"threshold": 0.5},
        "gate": [MISSED_MONEY],
    }
    result = signoff.evaluate(FRAME, config)
    assert result.gates[0].fresh_sample is None
    assert "No practical sample" in " ".join(str(result).split())


def test_a_check_with_no_cap_runs_and_says_what_its_bound_is_worth(tmp_path):
    policy = {"policy": {"threshold": 0.5}}
    signoff.evaluate(rows(2), policy).write(tmp_path, pdf=False)
    config = policy | {"data": {"amount": "eur"}, "gate": [MISSED_MONEY | {"max": 0.3}]}
    said = " ".join(str(signoff.check(FRAME, config, policy=tmp_path, period="May")).split())
    largest = f"{FRAME['eur'].max():,}"
    assert f"about 95% confidence, only if no amount exceeds the largest seen, {largest}" in said


def test_precision_at_a_measured_prevalence_is_melded_at_its_limit_and_verifies(project):
    counts = "score,label,n\n0.9,1,180\n0.1,1,20\n0.9,0,20\n0.1,0,280\n"
    settings = f'{ONE_FILE}count = "n"\nprevalence = "26/30"\n{fixed(0.5)}{gate("precision", "min", 0.9)}'
    ran = project.data(scores=counts).report(settings)
    rng, share = np.random.default_rng(0), beta.ppf(0.025, 26, 5)
    hits, alarms = share * rng.beta(180, 21, 400_000), (1 - share) * rng.beta(21, 280, 400_000)
    lower = ran.result["gates"][0]["estimate"]["lower"]
    assert lower == pytest.approx(np.quantile(hits / (hits + alarms), 0.025), abs=3e-4)
    assert (ran.status, project.run("verify", "out").status) == (0, 0)
    forge(ran.folder, setting("gates.0.estimate.lower", lower + 0.005))
    assert project.run("verify", "out").status == 1


def test_a_certified_pass_names_its_cap(project):
    two = gate("recall", "min", 0.5) + gate("flag_rate", "max", 0.6)
    frame = rows(1, 3000).with_columns(customer_id=pl.int_range(pl.len()) // 2)
    ran = project.data(scores=frame).report(f'{ONE_FILE}cluster = "customer_id"\nmax_cluster = 2\n{two}')
    assert (ran.status, ran.result["evidence"]) == (0, "certified")
    assert "confidence, counting no customer as more than 2 cases, allowing" in " ".join(ran.out.split())


def test_reviewers_who_missed_nothing_on_a_few_cases_leave_a_band_to_choose():
    config = {
        "costs": {"false_positive": 1, "false_negative": 1, "abstain": 0.2},
        "constraint": [{"measure": "miss_rate", "max": 0.02}],
    }
    counted, known = (
        signoff.evaluate(rows(1), config | {"review": {"recall": each}}) for each in ("30/30", 1)
    )
    assert counted.policy.edges == known.policy.edges

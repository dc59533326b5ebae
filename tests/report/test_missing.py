"""The worst case of dropped rows, against every way of filling them in."""

import json
from itertools import cycle, product

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import signoff
from signoff.errors import DataError
from signoff.metrics.choice.certify import certified, certifies
from signoff.metrics.core.cases import Cases, LeftOut
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.report.record.schema.record import Record
from signoff.report.verify.evidence import judged_samples, within_sign_off

BAND = {
    "costs": {"false_positive": 1, "false_negative": 4, "abstain": 0.3},
    "review": {"recall": 0.9},
    "policy": {"threshold": 0.6, "abstain_from": 0.4},
}
PLAIN = {"costs": {"false_positive": 1, "false_negative": 4}, "policy": {"threshold": 0.5}}
RATES = [{"measure": name, "min": 0.5} for name in ("recall", "precision", "f1", "specificity")]
RATES += [{"measure": name, "max": 0.5} for name in ("miss_rate", "flag_rate", "cost")]


def frame(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < 0.4).astype(int)
    score, old = (np.clip(0.3 + 0.4 * label + rng.normal(0, 0.17, rows), 0.001, 0.999) for _ in range(2))
    return {
        "score": score.tolist(),
        "label": label.tolist(),
        "old": old.tolist(),
        "ward": (np.arange(rows) // 3).tolist(),
        "w": rng.integers(1, 5, rows).tolist(),
        "eur": rng.integers(1, 50, rows).tolist(),
        "site": ["a", "b"] * (rows // 2),
    }


def estimates(columns, settings, missing):
    data = {"missing": missing, **settings.get("data", {})}
    result = signoff.evaluate(pl.DataFrame(columns), settings | {"data": data})
    return [gate.estimate for gate in result.gates]


@pytest.mark.parametrize(
    ("settings", "is_tight"),
    [
        (PLAIN | {"gate": RATES}, True),
        (BAND | {"gate": [*RATES, {"measure": "miss_rate", "max": 0.01}]}, True),
        (PLAIN | {"gate": RATES[:2], "data": {"cluster": "ward", "max_cluster": 3}}, True),
        (PLAIN | {"gate": RATES[:2], "data": {"weight": "w", "max_weight": 4}}, True),
        (
            PLAIN
            | {
                "costs": {"false_positive": 1, "false_negative": {"per_amount": 1}},
                "gate": [RATES[0] | {"by_amount": True}, RATES[-1]],
                "data": {"amount": "eur", "max_amount": 50},
            },
            False,
        ),
        (PLAIN | {"gate": [RATES[0] | {"by": "site"}], "data": {"groups": ["site"]}}, True),
        (PLAIN | {"gate": [RATES[4] | {"between": "site"}], "data": {"groups": ["site"]}}, False),
        (PLAIN | {"gate": [*RATES[:2], RATES[-1]], "data": {"prevalence": 0.1}}, False),
        (PLAIN | {"gate": [{"measure": "roc_auc", "min": 0.6}]}, False),
        (
            PLAIN
            | {
                "gate": [each | {"against": "baseline"} for each in (*RATES[:2], RATES[-1])],
                "baseline": {"score": "old", "threshold": 0.5},
            },
            False,
        ),
    ],
    ids=[
        "plain",
        "band",
        "clusters",
        "weights",
        "amounts",
        "groups",
        "between",
        "by-class",
        "auc",
        "baseline",
    ],
)
def test_bounds_are_the_worst_over_every_filling(settings, is_tight):
    columns = frame()
    columns["score"][:4] = 0.2, 0.55, 0.9, None
    columns["label"][:4] = None, None, None, 1
    found = estimates(columns, settings, "drop")
    rest = estimates({name: values[4:] for name, values in columns.items()}, settings, "refuse")
    for gate, own, other in zip(cycle(settings["gate"]), found, rest):
        assert gate["measure"] == "flag_rate" or own.value == pytest.approx(other.value)  # it needs no label

    filled = []
    scores = (0.0, 0.5, 1.0) if "review" in settings else (0.0, 1.0)
    for *labels, score in product((0, 1), (0, 1), (0, 1), scores):
        columns["label"][:3], columns["score"][3] = labels, score
        filled.append(estimates(columns, settings, "refuse"))
    for own, ways in zip(found, zip(*filled, strict=True), strict=True):
        lower, upper = min(each.lower for each in ways), max(each.upper for each in ways)
        assert own.lower <= lower + 1e-4 and own.upper >= upper - 1e-4
        # With gaps, a difference or the AUC falls back on a wider method than any filling has.
        slack = 0.25 if own.method == ways[0].method else 0.75
        slack = 1 if own.method.startswith("blocks") else slack  # it bounds the share of gaps too
        reach = 1e-4 if is_tight else slack * (upper - lower)
        assert (own.lower, own.upper) == pytest.approx((lower, upper), abs=reach)


@pytest.mark.parametrize("limit", [Limit("recall", "min", 0.7), Limit("precision", "min", 0.7)], ids=str)
def test_a_certified_threshold_is_certified_under_every_filling(limit):
    columns = frame(300)
    scores, labels = np.array(columns["score"]), np.array(columns["label"], bool)
    gone = np.array([0.2, 0.5, 0.8, np.nan])
    is_labelled = np.isnan(gone)
    left_out = LeftOut(Cases(gone, is_labelled), is_labelled, ~is_labelled)
    table = CountTable.of_cases(Cases(scores, labels), "higher")
    cuts = np.flatnonzero(certified(table, "threshold", limit, 0.05, "staircase", left_out))
    assert 20 < len(cuts) < certified(table, "threshold", limit, 0.05, "staircase").sum()
    for *more, score in product((False, True), (False, True), (False, True), (0.0, 1.0)):
        whole = Cases(np.r_[scores, gone[:3], score], np.r_[labels, more, True])
        full = CountTable.of_cases(whole, "higher")
        assert all(
            certifies(full, Policy.at(table, "threshold", cut, cut), limit, 0.05, "staircase") for cut in cuts
        )


def unlabelled(misses, caught=95):
    """Return 100 positives, 300 negatives, and as many rows with no label on each side of the threshold."""
    scores = np.r_[np.linspace(0.6, 0.9, caught), np.linspace(0.1, 0.4, 400 - caught)].tolist()
    gaps = [*np.linspace(0.101, 0.399, misses), *np.linspace(0.601, 0.899, misses // 3)]
    return pl.DataFrame({"score": scores + gaps, "label": [1] * 100 + [0] * 300 + [None] * len(gaps)})


def test_random_says_how_many_errors_would_lose_the_pass():
    settings = PLAIN | {"gate": [{"measure": "recall", "min": 0.8}], "data": {"missing": "random"}}
    result = signoff.evaluate(unlabelled(30), settings)
    fewest = next(more for more in range(40) if beta.ppf(0.05, 95, 6 + more) < 0.8)
    assert result.verdict == "pass"
    assert f"at least {fewest} of them would have to be errors" in " ".join(str(result).split())


@pytest.mark.parametrize("policy", ["[policy]\nthreshold = 0.5\n", ""], ids=["stated", "certified"])
def test_the_worst_case_is_stored_and_verified(project, tmp_path, policy):
    unlabelled(6).write_csv(tmp_path / "scores.csv")
    (tmp_path / "signoff.toml").write_text(
        '[model]\nname = "m"\nversion = "1"\n[data]\nfile = "scores.csv"\nmissing = "drop"\n'
        f'{policy}[[gate]]\nmeasure = "recall"\nmin = 0.8\n'
    )
    assert project.run("report", "--no-pdf", "--out", "out").status == 0
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0
    fields = json.loads((tmp_path / "out" / "result.json").read_text())
    assert fields["gates"][0]["estimate"]["lower"] == pytest.approx(beta.ppf(0.05, 95, 12))
    fields["outcome"]["gaps"] = None
    f = Record.from_json(fields).findings[0]
    prices = signoff.Config.model_validate(f.settings).prices
    assert "worst case" in "".join(within_sign_off(f, judged_samples(f), prices))


def test_a_check_follows_the_rule_of_a_sign_off(tmp_path):
    settings = PLAIN | {"gate": [{"measure": "recall", "min": 0.8}]}
    signoff.evaluate(pl.DataFrame(frame(600)), settings).write(tmp_path / "out", pdf=False)

    def checked(missing):
        own = settings | {"data": {"missing": missing}}
        return signoff.check(unlabelled(30), own, policy=tmp_path / "out", period="may").status

    assert [checked("drop"), checked("random")] == ["open", "holds"]
    with pytest.raises(DataError, match=r'random draw.*missing = "random"'):
        checked("refuse")


ANSWERS = {"task": "selective", "prediction": "answer"}
SIZED = {
    "cluster": "ward",
    "weight": "w",
    "max_weight": 4,
    "amount": "eur",
    "max_amount": 50,
    "groups": ["site"],
}


@pytest.mark.parametrize("missing", ["drop", "random"])
@pytest.mark.parametrize(
    ("data", "gates"),
    [
        (
            SIZED,
            ["recall>=0.3 by site", "cost<=3", "recall>=-0.6 against baseline", "recall<=0.9 between site"],
        ),
        (
            {"prevalence": 0.1, "amount": "eur", "max_amount": 50},
            ["precision>=0.1", "cost<=1 against baseline"],
        ),
        (ANSWERS, ["risk<=0.9 by label", "precision>=0.1 by label"]),
    ],
    ids=["sized", "by class", "classes"],
)
def test_gaps_in_any_column_are_judged_and_verified(project, data, gates, missing):
    columns = frame(400)
    columns["answer"] = [label if at % 9 else 1 - label for at, label in enumerate(columns["label"])]
    for at, name in enumerate(["label", "score", "ward", "eur", "answer"]):
        columns[name][at] = None
    costs = {"abstain": 0.3} if data is ANSWERS else PLAIN["costs"]
    settings = PLAIN | {"costs": costs, "gate": gates, "baseline": {"score": "old", "threshold": 0.5}}
    result = signoff.evaluate(pl.DataFrame(columns), settings | {"data": data | {"missing": missing}})
    assert result.verdict == "pass"
    assert ("worst case" in str(result)) == (missing == "drop") != bool(result.errors_to_lose)
    result.write("out", pdf=False)
    verified = project.run("verify", "out")
    assert verified.status == 0, verified.out


def test_calling_gaps_random_after_a_look_earns_no_pass(tmp_path):
    settings, ledger = PLAIN | {"gate": ["recall>=0.8"]}, tmp_path / "ledger.jsonl"
    first, second = (
        signoff.evaluate(unlabelled(30), settings | {"data": {"missing": missing}}, ledger=ledger)
        for missing in ("drop", "random")
    )
    assert (first.verdict, second.verdict, second.evidence) == ("inconclusive", "inconclusive", "exploratory")

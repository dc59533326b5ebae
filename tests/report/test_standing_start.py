"""`signoff sample` from no labels, for clusters, amounts and several targets, and with two raters."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.projects import snapshot, state
from support.records import forge

import signoff
from signoff.metrics.draw.units import DrawUnits, first_rows, within_ceiling


def cases(seed, size=3000, prefix="p"):
    rng = np.random.default_rng(seed)
    labels = rng.random((2, size)) < 0.15
    scores = rng.normal(3.5 * labels)
    confidence = rng.random(size)
    correct = rng.random(size) > np.where(confidence < 0.2, 0.3, 0.015)
    return pl.DataFrame(
        {
            "id": [f"{prefix}{at}" for at in range(size)],
            "owner": [f"{prefix}{at}" for at in (rng.random(size) ** 1.2 * size / 3).astype(int)],
            "site": rng.choice(["a", "b"], size),
            "eur": np.exp(rng.normal(4, 1, size)).round(2),
            "score": scores[0],
            "old": scores[0] + rng.normal(0, 0.8, size),
            "label": labels[0].astype(int),
            "other_score": scores[1],
            "other": labels[1].astype(int),
            "confidence": confidence,
            "grader": np.where(rng.random(size) < np.where(correct, 0.05, 0.8), "bad", "good"),
            "correct": correct.astype(int),
        }
    )


TRUTH, LABELS = cases(1), ("label", "other", "correct")
POOL = TRUTH.drop(LABELS)
ASSISTANT = """gate = ["risk<=0.08", "coverage>=0.7"]
[model]
name = "m"
version = "1"
[data]
task = "selective"
id = "id"
score = "confidence"
correct = "correct"
[costs]
abstain = 0.1
[policy]
threshold = 0.2
[sample]
pool = "pool.csv"
proxy = "grader"
budget = 400
"""
CHOSEN = ASSISTANT.replace("[policy]\nthreshold = 0.2\n", "").replace("400", "900")
TWO = [
    {"name": "a", "score": "score", "label": "label"},
    {"name": "b", "score": "other_score", "label": "other"},
]


@pytest.fixture
def assistant(project):
    project.data(pool=POOL)
    Path("signoff.toml").write_text(ASSISTANT)
    return project


def fill(look=1, change=lambda sheet: sheet, columns=("correct",)):
    sheet = pl.read_csv(f"to-label-{look}.csv")
    truth = TRUTH.select("id", **dict.fromkeys(columns, "correct"))
    filled = change(sheet.drop(columns).join(truth, "id", maintain_order="left"))
    filled.write_csv(f"to-label-{look}.csv")
    return sheet["id"].to_list()


def judged(config, truth=TRUTH, validation=None, seed=0, change=lambda labels: labels):
    data = {"pool": truth.drop(LABELS)} | ({} if validation is None else {"validation": validation})
    ids = []
    while True:
        draw = signoff.sample(data, config, seed=seed)
        ids += draw.ids
        data["labels"] = truth.filter(pl.col("id").is_in(ids)).select("id", *LABELS)
        if draw.look:
            return draw, signoff.evaluate(data | {"labels": change(data["labels"])}, config, sample=draw), ids


def settings(data=(), **more):
    return {
        "data": {"id": "id", **dict(data)},
        "policy": {"threshold": 1.75},
        "sample": {"budget": 900},
    } | more


def test_a_stated_policy_goes_from_no_labels_to_the_archive(assistant):
    drawn = assistant.run("sample")
    assert "cannot know the chance of passing, as no row has a label yet" in drawn.out
    assert len(fill()) <= 400 and not Path("to-label-0.csv").exists()
    ran = assistant.report()
    assert state(ran) == (0, "prespecified", "pass")
    page = (ran.folder / "report.html").read_text()
    assert "cannot show how another policy would do" in page and "no candidate costs less" not in page
    assert assistant.run("archive", "out").status == 0
    assert assistant.run("verify", "archive", "--recompute", "signoff.toml").status == 0


def test_a_draw_with_no_labelled_rows_is_counted_if_it_is_never_judged(assistant):
    assistant.run("sample")
    assistant.run("sample", "--seed", 2)
    fill()
    assert "drawn-before" in assistant.report().warnings


def test_a_first_sheet_chooses_the_policy_and_has_no_part_in_the_test(assistant):
    Path("signoff.toml").write_text(CHOSEN)
    assert "run signoff sample again" in assistant.run("sample").out
    before = snapshot(assistant.path)
    assert assistant.run("sample").status == 0 and snapshot(assistant.path) == before
    assert "no label yet" in assistant.report().err
    first = fill(0, lambda sheet: sheet[1:])
    refused = assistant.run("sample")
    assert (refused.status, "not finished" in refused.err, first[0] in refused.err) == (2, True, True)
    Path("to-label-0.csv").write_bytes(before["to-label-0.csv"])
    fill(0)
    assert assistant.run("report", "--draft", "--no-pdf").status == 0
    assert assistant.run("sample").status == 0
    # Another seed or gate keeps the first sheet's labels.
    Path("signoff.toml").write_text(CHOSEN.replace("0.08", "0.09"))
    assert assistant.run("sample", "--again", "--seed", 3).status == 0
    second, ran = fill(), assistant.report()
    assert set(first).isdisjoint(second) and len(first) + len(second) <= 900
    assert state(ran) == (0, "held-out", "pass") and "Not drawn" not in ran.out
    assert (ran.result["choice"]["counts"]["rows"], ran.result["counts"]["rows"]) == (len(first), len(second))
    assert assistant.run("verify", "out", "--recompute", "signoff.toml").status == 0


def test_a_new_version_gets_a_first_sheet_of_its_own(assistant):
    Path("signoff.toml").write_text(CHOSEN + 'labels = "done.csv"\n')
    assert "save it as done.csv" in assistant.run("sample").out
    fill(0)
    Path("to-label-0.csv").rename("done.csv")
    assert "add its rows to those in done.csv" in assistant.run("sample").out
    Path("signoff.toml").write_text(CHOSEN.replace('"1"', '"2"'))
    assert "--again" in assistant.run("sample").err
    assert "to-label-0.csv" in assistant.run("sample", "--again").out


def test_a_first_sheet_stays_out_of_the_test_of_a_threshold_that_it_suggested(assistant):
    assistant.data(pool=POOL[:1500])
    Path("signoff.toml").write_text(CHOSEN)
    assistant.run("sample")
    first = fill(0)
    Path("signoff.toml").write_text(ASSISTANT.replace("400", "900"))
    Path("to-label-0.csv").rename("old.csv")
    assert "Put it back" in assistant.run("sample").err
    Path("old.csv").rename("to-label-0.csv")
    assistant.run("sample")
    second = fill()
    assert set(first).isdisjoint(second) and len(first) + len(second) <= 900


def test_a_draw_from_a_judged_pool_warns_before_anyone_labels(assistant):
    assert "cannot pass" not in assistant.run("sample").out
    fill()
    assistant.report()
    Path("to-label-1.csv").rename("old.csv")
    again = assistant.run("sample", "--seed", 4).out
    assert "this one cannot pass" in again and "Chance" not in again


def test_a_short_budget_is_not_blamed_on_a_pool_of_clusters():
    config = settings({"cluster": "owner"}, gate=["recall>=0.8"], sample={"budget": 60})
    for seed in range(3):
        draw = signoff.sample({"validation": cases(2, prefix="v"), "pool": POOL}, config, seed=seed)
        assert "This budget cannot be expected" in str(draw) and draw.forecast.with_every_label > 0.95


def test_an_ignored_label_on_a_first_sheet_is_no_case():
    truth = TRUTH.with_columns(label=pl.when(pl.int_range(pl.len()) % 50 > 0).then("label").otherwise(-1))
    config = settings(
        {"ignore": [-1]}, policy=None, gate=["recall>=0.3"], sample={"budget": 900, "proxy": "old"}
    )
    first = signoff.sample({"pool": POOL}, config).ids
    cases_in_it = len(truth.filter(pl.col("id").is_in(first) & (pl.col("label") >= 0)))
    assert judged(config, truth)[1].choice.counts.rows == cases_in_it < len(first)


def test_a_first_sheet_finds_rare_positives_and_weighs_them_back():
    rng = np.random.default_rng(0)
    label = rng.random(40_000) < 0.01
    truth = cases(2, 40_000).with_columns(label=label.astype(int), score=rng.normal(3.5 * label))
    _, result, _ = judged(settings(policy=None, gate=["recall>=0.5"], sample={"budget": 1800}), truth)
    counts = result.choice.counts
    assert result.settings.data.weight is None  # or a check would miss that column
    assert counts.positives > 3 * 0.01 * counts.rows and 0.005 < counts.prevalence < 0.02


DESIGNS = {
    "clusters": settings({"cluster": "owner"}, gate=["recall>=0.7", "flag_rate<=0.3"]),
    "amounts": settings(
        {"amount": "eur", "max_amount": 5000},
        costs={"false_negative": {"each": 1, "per_amount": 1}},
        gate=["miss_rate<=0.6 by amount"],
    ),
    "both, by group and against a baseline": settings(
        {"cluster": "owner", "amount": "eur", "max_amount": 9000, "groups": ["site"]},
        costs={"false_negative": {"per_amount": 0.01}},
        baseline={"score": "old", "threshold": 1.75},
        gate=["recall>=0.5 by site", "cost<=0.9 against baseline"],
    ),
    "targets": settings(
        target=TWO, gate=["recall>=0.7", {"measure": "precision", "min": 0.5, "joint": True}]
    ),
    "a target with no gate": settings(target=[TWO[0] | {"gate": ["recall>=0.7"]}, TWO[1]]),
    "no gate": settings({"cluster": "owner"}),
}


@pytest.mark.parametrize(
    ("name", "start"),
    [
        *((name, "no labels") for name in DESIGNS),
        *((name, "validation rows") for name in list(DESIGNS)[2:4]),
        *((name, "a first sheet") for name in list(DESIGNS)[1:4]),
    ],
)
def test_bounds_hold_the_pool_s_own_values_and_the_record_verifies(project, name, start):
    config = DESIGNS[name] | {"bounds": {"confidence": 0.999}}
    config |= {"policy": None, "sample": {"budget": 1500}} if start == "a first sheet" else {}
    validation = cases(2, 1000, "v") if start == "validation rows" else None
    _, result, ids = judged(
        config, validation=validation, change=lambda labels: labels[1:] if start == "no labels" else labels
    )
    assert len(ids) <= config["sample"]["budget"] and result.verdict != "fail"
    if "cluster" in config["data"]:
        owners = TRUTH.filter(pl.col("id").is_in(ids))["owner"].implode()
        assert len(TRUTH.filter(pl.col("owner").is_in(owners))) == len(ids)
    for part in result.targets.values() if "target" in config else [result]:
        data = part.settings.data.model_dump(include={"score", "label", "amount"})
        whole = signoff.evaluate(
            TRUTH,
            {"data": data, "costs": config.get("costs", {}), "policy": {"threshold": part.policy.threshold}},
        )
        for measure, known in whole.measures.items():
            assert part.measures[measure].lower <= known.value <= part.measures[measure].upper
        assert part.measures["flag_rate"].n > 2 * part.counts.rows * ("a first" not in start)
    result.write("out", pdf=False)
    ran = project.run("verify", "out")
    assert ran.status == 0, ran.out


def test_a_weighed_bound_is_gaffke_s_with_the_heaviest_possible_unit():
    """Against a simulation of the definition, from the weights that the design gives the drawn rows."""
    config = settings({"amount": "eur", "max_amount": 10_000}, gate=["miss_rate<=0.6 by amount"])
    draw, result, ids = judged(config)
    layout, chances = draw.design.plan.layout, np.array(draw.design.plan.chances[0])
    frauds = TRUTH.filter(pl.col("id").is_in(ids) & (pl.col("label") == 1))
    scores, amounts = frauds["score"].to_numpy(), frauds["eur"].to_numpy()
    money = amounts / chances[layout.strata(scores, None, None, layout.classes_of(amounts))]
    tops = np.minimum(np.array([*layout.amounts, np.inf])[layout.places[3]], 10_000)
    phantom = (tops / chances)[np.array(layout.actions())[:, 0] == 2].max()
    weights = np.random.default_rng(0).exponential(size=(20_000, len(money) + 1))
    shares = weights @ [*(money * (scores < 1.75)), phantom] / (weights @ [*money, phantom])
    assert result.gates[0].estimate.value == pytest.approx(money[scores < 1.75].sum() / money.sum())
    assert result.gates[0].bound == pytest.approx(np.quantile(shares, 0.95), rel=0.02)


def test_large_amounts_are_labelled_first():
    _, _, ids = judged(settings({"amount": "eur", "max_amount": 1000}, gate=["miss_rate<=0.3 by amount"]))
    drawn = TRUTH.filter(pl.col("score") < 1.75).with_columns(drawn=pl.col("id").is_in(ids))
    large, small = (drawn.filter(each)["drawn"].mean() for each in (pl.col("eur") > 300, pl.col("eur") < 30))
    assert large > 4 * small


def test_a_missing_label_or_score_can_only_widen_a_weighed_bound():
    config = DESIGNS["clusters"] | {"data": DESIGNS["clusters"]["data"] | {"missing": "drop"}}
    whole, half = (judged(config, change=change)[1] for change in (lambda rows: rows, lambda rows: rows[::2]))
    gapped = TRUTH.with_columns(score=pl.when(pl.int_range(pl.len()) % 5 > 0).then("score"))
    assert whole.verdict == "pass"
    for result in (half, judged(config, gapped)[1]):
        assert result.verdict == "inconclusive" and result.measures["recall"].lower < 0.5
    assert "still missing" in str(half) and "new pool that lacks none" in str(result)


def test_no_unit_stands_for_more_than_its_strata_say():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(300), np.minimum(rng.zipf(1.7, 300), 80))
    asked = rng.choice([0.01, 0.05, 0.5], (2, len(clusters)))
    sizes, weights = (
        np.bincount(clusters)[clusters],
        1 / DrawUnits([np.arange(len(clusters))] * 2, clusters, 4).chances(asked)(slice(None)),
    )
    assert (weights * (sizes - 1) <= 3 * np.maximum(1 / asked, 79 / 3) + 1e-9).all()
    assert (weights <= 1 / asked + 1e-9).all()


def test_a_ceiling_keeps_whole_units_and_earlier_rounds():
    units = np.repeat(np.arange(1, 41, dtype=np.uint64) * 2**58, 3)
    looks = np.repeat(np.arange(40) % 2 + 1, 3)
    fits = within_ceiling(units, looks, 100)
    assert fits.sum() == 99 and fits[looks == 1].all() and (fits.reshape(-1, 3).std(axis=1) == 0).all()
    assert np.count_nonzero(first_rows(units, [], 50)) == 48


def test_rows_beyond_the_budget_are_on_no_sheet_and_count_as_the_worst_case(monkeypatch):
    monkeypatch.setattr("signoff.metrics.draw.units._SPARE", -3)
    draw, result, ids = judged(settings(gate=["recall>=0.7"], sample={"budget": 200}))
    assert len(ids) == 200 and result.drawn.unanswered == draw.over_budget > 0
    assert "over the budget" in str(draw)


def test_the_budget_is_a_ceiling_that_is_nearly_reached():
    config = settings(gate=["recall>=0.8", "precision>=0.7"], sample={"budget": 200}, bounds={"looks": 2})
    draws = [signoff.sample({"pool": POOL}, config, seed=seed) for seed in range(12)]
    labels = [len(draw.ids) + len(draw.next().ids) for draw in draws]
    assert max(labels) <= 200 and np.mean(labels) > 140 and not any(draw.over_budget for draw in draws)


def test_few_validation_rows_give_no_chance_and_refuse_nothing():
    config = settings(gate=["recall>=0.88"], sample={})
    for seed in range(4):
        draw = signoff.sample({"validation": cases(seed + 2, 100, "v"), "pool": cases(1, 20_000)}, config)
        assert "cannot know" in str(draw) and "100 validation rows" in str(draw)
        assert draw.can_settle and draw.chance_between[0] < 0.2 and draw.chance_between[1] > 0.8


@pytest.mark.parametrize(
    ("rows", "said"), [(8, "too few rows in the group “c”"), (900, "are in the group “c”")]
)
def test_a_group_that_only_the_pool_has_is_named_whatever_the_seed(rows, said):
    pool = POOL.with_columns(site=pl.when(pl.int_range(pl.len()) < rows).then(pl.lit("c")).otherwise("site"))
    config = settings({"groups": ["site"]}, gate=["recall>=0.8 by site"], sample={"budget": 2000})
    for seed in range(5):
        assert said in str(
            signoff.sample({"validation": cases(2, prefix="v"), "pool": pool}, config, seed=seed)
        )


def test_missing_and_unknown_ids_are_named_in_the_terminal_and_in_no_file(assistant):
    assistant.run("sample")
    ids = fill(
        change=lambda sheet: sheet.with_columns(id=pl.col("id").replace(sheet["id"][0], "typo-7"))[:-1]
    )
    report = assistant.report()
    for ran in (report, assistant.run("sample")):
        lines = {line[:12].strip(): line for line in ran.out.splitlines()}
        assert (
            all(repr(each) in lines["No label"] for each in (ids[0], ids[-1]))
            and "typo-7" in lines["Not drawn"]
        )
    assert not any(b"typo-7" in path.read_bytes() for path in report.folder.iterdir())


def test_two_raters_give_a_label_where_they_agree(assistant):
    Path("signoff.toml").write_text(ASSISTANT + 'raters = ["first", "second"]\n')
    assistant.run("sample")
    row = pl.int_range(pl.len())
    differs = pl.when(row < 3).then(1 - pl.col("first")).when(row > 3).then("first")
    ids = fill(change=lambda sheet: sheet.with_columns(second=differs), columns=("first", "second"))
    result = signoff.evaluate(config="signoff.toml")
    assert {reason: set(each) for reason, each in result.open_rows.items()} == {
        "disputed": set(ids[:3]),
        "missing": {ids[3]},
    }
    assert (result.counts.rows, result.drawn.rated, result.drawn.agreed) == (
        len(ids) - 4,
        len(ids) - 1,
        len(ids) - 4,
    )
    TRUTH.filter(pl.col("id").is_in(ids[:4])).select("id", "correct").write_csv("to-label-settled.csv")
    ran = assistant.report()
    assert (ran.status, ran.result["counts"]["rows"]) == (0, len(ids))
    page_one = " ".join((ran.folder / "report.html").read_text().split('end-of-summary"')[0].split())
    assert f"agreed on {len(ids) - 4} of {len(ids) - 1}" in page_one


@pytest.mark.parametrize("change", ["version", "scores"])
@pytest.mark.parametrize(("budget", "keeps_marks"), [(3000, True), (400, True), (400, False)])
def test_an_old_sheet_cannot_pass_other_answers_even_if_nothing_else_is_left(
    assistant, change, budget, keeps_marks
):
    config = ASSISTANT.replace("400", str(budget))
    Path("signoff.toml").write_text(config)
    assistant.run("sample")
    fill(change=lambda sheet: sheet if keeps_marks else sheet.drop("drawn_for"))
    old = Path("to-label-1.csv").read_bytes()
    for name in ("to-label-1.csv", "signoff-sample.json", "signoff-ledger.jsonl"):
        Path(name).unlink()
    if change == "version":
        Path("signoff.toml").write_text(config.replace('"1"', '"2"'))
    else:
        assistant.data(pool=POOL.with_columns(pl.col("confidence") * 0.999))
    assert assistant.run("sample").status == 0
    Path("to-label-1.csv").write_bytes(old)
    ran = assistant.report()
    assert (
        ran.status == 2
        and ("not about the answers of" if keeps_marks else "this draw's own sheet") in ran.err
    )


def test_clusters_may_recur_only_if_the_pool_is_later():
    validation = cases(2, 1000, "v").with_columns(owner=TRUTH["owner"][:1000], day=pl.lit("2026-01-05"))
    with pytest.raises(signoff.DataError, match="in clusters that the validation rows have too"):
        judged(DESIGNS["clusters"], validation=validation)
    config = settings({"cluster": "owner", "time": "day"}, gate=["recall>=0.7"])
    _, result, _ = judged(config, TRUTH.with_columns(day=pl.lit("2026-02-01")), validation)
    (recurring,) = (each for each in result.assumptions if each.code == "recurring")
    assert recurring.values["share"] == pytest.approx(
        validation["owner"].n_unique() / TRUTH["owner"].n_unique()
    )


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (settings({"amount": "eur"}, gate=["miss_rate<=0.6 by amount"]), "Add max_amount = "),
        (settings({"cluster": "owner", "max_cluster": 3}, gate=["recall>=0.7"]), "above max_cluster, 3: row"),
        (settings({"cluster": "owner"}, gate=["recall>=0.7"], sample={"budget": 1}), "no row was drawn"),
        (settings({"prevalence": 0.1}, gate=["recall>=0.7"]), "there are none"),
        (settings(gate=["recall>=0.7"], sample={"raters": ["label", "x"]}), "two columns of their own"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_anyone_labels(config, said):
    with pytest.raises(signoff.SignoffError, match=said):
        signoff.sample({"pool": POOL}, config)


def test_a_forged_reach_is_found(project):
    def lighter(record):
        for each in record["outcome"]["strata"]:
            each["reach"]["weight"] = 1

    judged(DESIGNS["clusters"])[1].write("out", pdf=False)
    forge(Path("out"), lighter)
    ran = project.run("verify", "out")
    assert ran.status == 1 and "strata are not those of the design" in ran.out + ran.err


def test_a_joint_gate_is_frozen_too():
    config = DESIGNS["targets"]
    draw = signoff.sample({"pool": POOL}, config)
    eased = config | {"gate": [config["gate"][0], config["gate"][1] | {"min": 0.1}]}
    with pytest.raises(signoff.ConfigError, match="The gates changed"):
        signoff.evaluate({"pool": POOL, "labels": TRUTH}, eased, sample=draw)

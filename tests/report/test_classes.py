"""The multiclass task, accuracy, and the cost of each confusion. All rows are synthetic."""

import json
import re
import sqlite3
import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta
from sklearn import metrics
from support.projects import pdf_pages, rows
from support.records import forge, setting

import signoff

CLASSES = ["cold", "flu", "o'ther", "sepsis"]
COLUMNS = {name: f"p{at}" for at, name in enumerate(CLASSES)}
CONFUSION = {"sepsis": {"cold": 10, "flu": 6.5}, "flu": {"cold": 0.25}}
PRICES = np.array([[CONFUSION.get(a, {}).get(b, float(a != b)) for b in CLASSES] for a in CLASSES])
TOML = """[data]
file = "rows.csv"
task = "multiclass"
"""
BY_PROBABILITY = "probabilities = {" + ", ".join(f'"{name}" = "{at}"' for name, at in COLUMNS.items()) + "}\n"
PRICED = "[costs.confusion]\nsepsis = { cold = 10, flu = 6.5 }\nflu = { cold = 0.25 }\n"
ACCURACY = '[[gate]]\nmeasure = "accuracy"\nmin = 0.3\n'


def visits(seed, size=800, gap=2.2):
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, size, p=[0.4, 0.3, 0.2, 0.1])
    logits = gap * (rng.normal(size=(size, 4)) + gap * np.eye(4)[truth])
    chances = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True)).round(2)  # so that some tie
    older = (logits + 4 * rng.normal(size=(size, 4))).argmax(1)
    names = np.array(CLASSES)
    columns = {"label": names[truth], "said": names[chances.argmax(1)], "older": names[older]}
    columns |= {f"p{at}": chances[:, at] for at in range(4)} | {f"l{at}": logits[:, at] for at in range(4)}
    more = {"score": chances.max(1), "w": rng.choice([1, 2.5, 4], size), "ward": rng.integers(0, 200, size)}
    return pl.DataFrame(columns | more)


def judged(frame, data, **tables):
    return signoff.evaluate(frame, {"data": {"task": "multiclass"} | data, **tables})


def codes(names):
    return np.array([CLASSES.index(name) for name in names])


def text_of(html):
    return re.sub(r"<[^>]*>", " ", re.sub(r"(?s)<(style|script).*?</\1>", "", html))


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_averages_are_those_of_scikit_learn(weight):
    frame = visits(1).with_columns(said=pl.when(pl.int_range(800) < 3).then(pl.lit("new")).otherwise("said"))
    result = judged(frame, {"prediction": "said", "weight": weight})
    given = {"y_true": frame["label"], "y_pred": frame["said"], "sample_weight": weight and frame[weight]}
    assert result.measures["accuracy"].value == pytest.approx(metrics.accuracy_score(**given))
    assert result.averages.macro_f1 == pytest.approx(metrics.f1_score(**given, average="macro"))
    with pytest.warns(UserWarning, match="not in y_true"):
        assert result.averages.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(**given))


def test_accuracy_has_the_exact_bound_and_is_no_part_of_a_plain_report():
    frame, policy = rows(1), {"policy": {"threshold": 0.5}}
    right = int(((frame["score"] >= 0.5) == (frame["label"] == 1)).sum())
    (gate,) = signoff.evaluate(frame, policy | {"gate": ["accuracy>=0.7"]}).gates
    assert (gate.result, gate.estimate.k) == ("pass", right)
    assert gate.bound == pytest.approx(beta.ppf(0.05, right, len(frame) - right + 1))
    assert "accuracy" not in signoff.evaluate(frame, policy).measures


@pytest.mark.parametrize("costs", [{}, {"abstain": 0.2}])
def test_a_gate_on_accuracy_steers_the_threshold(costs):
    config = {"costs": {"false_negative": 30} | costs, "gate": ["accuracy>=0.8"]}
    assert signoff.evaluate({"validation": rows(1, 3000), "test": rows(2, 3000)}, config).verdict == "pass"


def test_no_certificate_covers_accuracy_so_one_file_is_halved():
    result = signoff.evaluate(rows(1, 3000), {"gate": ["accuracy>=0.7"]})
    assert (result.verdict, result.evidence) == ("pass", "held-out")


def test_scores_may_be_the_matrix_of_predict_proba(tmp_path):
    frame, config = visits(2), {"data": {"task": "multiclass"}}
    matrix, expected = frame.select(COLUMNS.values()).to_numpy(), (frame["said"] == frame["label"]).sum()
    shuffled = pd.DataFrame(matrix, columns=CLASSES)[CLASSES[::-1]]
    for scores, labels in (
        (matrix, frame["label"]),
        (matrix, codes(frame["label"]) * 5 + 2),  # in which 12 comes after 7
        (shuffled, frame["label"]),
        (frame["said"], frame["label"]),
    ):
        found = signoff.evaluate(scores=scores, labels=labels, config=config).measures["accuracy"].k
        assert abs(found - expected) <= (2 if np.asarray(labels).dtype.kind == "i" else 0)  # ties go by name
    signoff.evaluate(scores=matrix, labels=frame["label"], config=config).write(tmp_path / "out", pdf=False)
    assert signoff.load_policy(tmp_path / "out").decide(shuffled).tolist() == frame["said"].to_list()
    with pytest.raises(signoff.DataError, match="unclear which column"):
        signoff.evaluate(scores=matrix, labels=frame["label"].replace("flu", "cold"), config=config)


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_answer_is_the_class_of_least_expected_cost(weight):
    frame = visits(3)
    logits = frame.select("l0", "l1", "l2", "l3").to_numpy()
    paid = PRICES[codes(frame["label"]), (np.exp(logits) @ PRICES).argmin(1)]
    data = {"probabilities": {name: f"l{at}" for at, name in enumerate(CLASSES)}, "scale": "log"}
    result = judged(frame, data | {"weight": weight}, costs={"confusion": CONFUSION})
    mean = np.average(paid, weights=weight and frame[weight])
    assert result.measures["cost"].value == pytest.approx(mean)
    assert sum(each.cost for each in result.confusions) <= mean + 1e-9
    assert [each.cost for each in result.confusions] == sorted(
        (c.cost for c in result.confusions), reverse=True
    )


def test_the_bound_on_the_mean_cost_is_gaffkes_with_the_dearest_confusion():
    frame = visits(4, 300)
    paid = PRICES[codes(frame["label"]), codes(frame["said"])]
    cost = judged(frame, {"prediction": "said"}, costs={"confusion": CONFUSION}).measures["cost"]
    values, counts = np.unique([*paid, 10], return_counts=True)
    draws = np.random.default_rng(0).dirichlet(counts, 400_000) @ values
    assert cost.standing == "guaranteed"
    assert cost.upper == pytest.approx(np.quantile(draws, 0.95), rel=0.01)


def test_abstaining_goes_by_expected_cost_at_the_cheapest_threshold():
    frame = visits(5)
    logits = frame.select("l0", "l1", "l2", "l3").to_numpy()
    expected = np.exp(logits) / np.exp(logits).sum(1, keepdims=True) @ PRICES
    paid = PRICES[codes(frame["label"]), expected.argmin(1)][np.argsort(expected.min(1))]
    least = min(paid[:answered].sum() + 0.2 * (800 - answered) for answered in range(801))
    data = {"probabilities": {name: f"l{at}" for at, name in enumerate(CLASSES)}, "scale": "log"}
    result = judged(frame, data, costs={"confusion": CONFUSION, "abstain": 0.2})
    assert result.outcome.total_cost == pytest.approx(least)
    assert result.outcome.accepted == (expected.min(1) <= result.policy.threshold).sum() < 800


FORMS = {
    "prediction": {"prediction": "said"},
    "probabilities": {"probabilities": dict(reversed(COLUMNS.items()))},
    "logits": {"probabilities": {name: f"l{at}" for at, name in enumerate(CLASSES)}, "scale": "log"},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("priced", [{}, {"confusion": CONFUSION}])
@pytest.mark.parametrize("abstain", [{}, {"abstain": 0.2}])
def test_decide_and_sql_act_on_every_row_as_the_report_counted(form, priced, abstain, tmp_path):
    frame = visits(6)
    result = judged(frame, FORMS[form], costs=priced | abstain)
    result.write(tmp_path / "out", pdf=False)
    policy = signoff.load_policy(tmp_path / "out")
    decided = policy.decide(frame).tolist()
    counted = metrics.confusion_matrix(frame["label"], decided, labels=[*CLASSES, "other", "abstain"])
    assert tuple(map(tuple, counted[:4].tolist())) == result.picture.counts
    assert ("abstain" in decided) == bool(abstain)
    assert policy.decide(frame.row(0, named=True)) == decided[0]
    database = sqlite3.connect(":memory:")
    database.create_function("EXP", 1, np.exp)
    database.execute(f"CREATE TABLE visits ({', '.join(frame.columns)})")
    database.executemany(f"INSERT INTO visits VALUES ({', '.join('?' * frame.width)})", frame.rows())
    database.execute("INSERT INTO visits (label) VALUES ('flu')")
    assert [row[0] for row in database.execute(f"SELECT {policy.sql()} FROM visits")] == [*decided, None]
    database.close()
    assert json.loads((tmp_path / "out" / "policy.json").read_text())["format"] == 3


def test_a_matrix_is_refused_if_the_configuration_s_classes_are_not_sorted(tmp_path):
    rows = pl.DataFrame({"p": [0.9, 0.2] * 20, "q": [0.1, 0.8] * 20, "label": ["z", "a"] * 20})
    config = {"data": {"task": "multiclass", "probabilities": {"z": "p", "a": "q"}}}
    signoff.evaluate(rows, config).write(tmp_path / "out", pdf=False)
    policy = signoff.load_policy(tmp_path / "out")
    with pytest.raises(signoff.DataError, match="unclear which column is which class"):
        policy.decide([[0.1, 0.9]])
    assert policy.decide({"a": 0.1, "z": 0.9}) == policy.decide({"p": 0.9, "q": 0.1}) == "z"


def test_an_edited_cost_or_a_missing_probability_is_refused(tmp_path):
    judged(visits(7), FORMS["probabilities"], costs={"confusion": CONFUSION}).write(
        tmp_path / "out", pdf=False
    )
    with pytest.raises(signoff.DataError, match="position 1"):
        signoff.load_policy(tmp_path / "out").decide({name: [0.25, np.nan] for name in CLASSES})
    path = tmp_path / "out" / "policy.json"
    with pytest.raises(signoff.ConfigError, match="in another way"):
        judged(
            visits(8),
            FORMS["probabilities"],
            costs={"confusion": {"flu": {"cold": 3}}},
            policy={"from": str(path)},
        )
    path.write_text(path.read_text().replace("6.5", "1.5"))
    with pytest.raises(signoff.StoredError, match="edited"):
        signoff.load_policy(path)


@pytest.mark.parametrize(
    "drawn", ["", 'weight = "w"\nmax_weight = 4\n', 'cluster = "ward"\nmax_cluster = 15\n']
)
def test_a_baseline_pays_for_its_own_confusions_and_verify_follows(project, drawn):
    frame = visits(9)
    gate = '[[gate]]\nmeasure = "cost"\nagainst = "baseline"\nmax = 5\n'
    text = TOML + 'prediction = "said"\n' + drawn + PRICED + '[baseline]\nprediction = "older"\n' + gate
    ran = project.data(rows=frame).report(text)
    assert ran.status == 0, ran.err
    own, theirs = (PRICES[codes(frame["label"]), codes(frame[name])] for name in ("said", "older"))
    found, weights = ran.result["comparison"], frame["w"] if "weight" in drawn else None
    assert found["baseline"]["measures"]["cost"]["value"] == pytest.approx(
        np.average(theirs, weights=weights)
    )
    assert found["cost"]["value"] == pytest.approx(np.average(own - theirs, weights=weights))
    assert ran.result["gates"][0]["estimate"]["upper"] == found["cost"]["upper"]
    if not drawn:
        assert found["cost"]["upper"] < (own - theirs).mean() + 3 * (own - theirs).std() / 800**0.5
    verified = project.run("verify", "out", "--recompute", "signoff.toml")
    assert verified.status == 0, verified.out + verified.err
    forge(ran.folder, setting("outcome.sizes.scale.largest_amount", 20.0))
    assert "dearest confusion" in project.run("verify", "out").err


@pytest.mark.parametrize("answers", ['prediction = "said"\n', BY_PROBABILITY + PRICED])
def test_no_page_speaks_of_abstaining_or_thresholds(project, answers):
    ran = project.data(rows=visits(10)).report(
        TOML + answers + '[[gate]]\nmeasure = "accuracy"\nmin = 0.7\n', pdf=True
    )
    assert ran.status == 0, ran.err
    first = pdf_pages(ran.folder / "report.pdf")[0]
    assert "confusion matrix" in first.lower() and "macro f1" in first.lower()
    assert project.run("archive", "out").status == 0
    project.data(service=visits(11, gap=1))
    checked = project.run(
        "check", "service.csv", "--period", "May", "--out", "checked", "--no-pdf", folder="checked"
    )
    assert (checked.status, checked.result["status"]) == (1, "breached")
    assert project.run("verify", "checked").status == 0
    for text in (ran.out, text_of(ran.html), checked.out, text_of(checked.html)):
        assert not re.findall(r"(?i).{0,40}(?:abst[ae]|threshold(?!s\.)|coverage|flag).{0,40}", text)


def test_many_classes_get_their_dearest_confusions(project):
    truth = np.arange(900) % 30
    said = np.where(np.arange(900) % 7 == 0, (truth + 1) % 30, truth)
    ran = project.data(rows=pl.DataFrame({"label": truth, "said": said})).report(
        TOML + 'prediction = "said"\n[costs.confusion]\n29 = { 0 = 50 }\n'
    )
    assert "Costliest confusions" in ran.html.partition('end-of-summary"')[0]
    assert (ran.result["confusions"][0]["truth"], ran.result["confusions"][0]["predicted"]) == ("29", "0")


def test_splits_with_as_many_right_answers_are_not_taken_for_copies():
    first = visits(12).select("label", "said")
    second = first.with_columns(pl.all().replace({"cold": "flu", "flu": "cold"}))
    gated = {"gate": ["accuracy>=0.5"]}
    assert judged({"validation": first, "test": second}, {"prediction": "said"}, **gated).verdict == "pass"


def test_other_costs_do_not_make_the_rows_fresh(project):
    project.data(rows=visits(13, 3000).with_columns(pl.col(f"l{at}").alias(f"p{at}") for at in range(4)))
    text = TOML + 'scale = "log"\n' + BY_PROBABILITY + '{}[[gate]]\nmeasure = "accuracy"\nmin = 0.6\n'
    assert project.report(text.replace("{}", "")).status == 0
    assert project.report(text.replace("{}", PRICED), version="2").result["evidence"] == "exploratory"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BY_PROBABILITY.replace('"flu" = "p1", ', ""), r"line \d+.*'flu'|'flu'.*line \d+"),
        (BY_PROBABILITY + "[costs.confusion]\nsepsys = { cold = 3 }\n", "names 'sepsys', which is not among"),
        ('prediction = "said"\n[costs.confusion]\nflu = { cld = 3 }\n', "names 'cld'"),
        ('prediction = "said"\n[costs.confusion]\nflu = { flu = 3 }\n', "gives the right answer a cost"),
        ('prediction = "said"\n[policy]\nthreshold = 0.5\n', "only if the model may abstain"),
        ("", "needs either prediction or probabilities"),
    ],
)
def test_a_slip_gets_a_short_error(project, text, message):
    ran = project.data(rows=visits(14)).report(TOML + text)
    assert ran.status == 2 and re.search(message, ran.err), ran.err


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"obs": "label", "pred": "said"}, "prediction"),
        ({"label": "label"} | {f"p_{n}": c for n, c in COLUMNS.items()}, "probabilities"),
    ],
)
def test_init_recognises_a_file_of_classes(project, columns, key):
    ran = project.data(rows=visits(15).select(**columns)).run("init", "rows.csv", "--gate", "accuracy>=0.7")
    assert ran.status == 0, ran.err
    data = tomllib.loads((project.path / "signoff.toml").read_text())["data"]
    assert data["task"] == "multiclass" and key in data
    assert project.report().status == 0


def test_a_retrained_model_without_scores_or_ids_is_known_by_the_true_classes(project):
    frame, text = visits(16).select("label", "said", "older"), TOML + 'prediction = "said"\n' + ACCURACY
    assert project.data(rows=frame).report(text).status == 0
    retrained = project.data(rows=frame.with_columns(said="older")).report(text, version="2")
    assert retrained.result["evidence"] == "exploratory"
    assert project.data(rows=visits(17).select("label", "said")).report(text, version="3").status == 0


def test_a_row_without_a_label_counts_as_the_dearest_confusion():
    frame = visits(18).with_columns(label=pl.when(pl.int_range(800) >= 8).then("label"))
    at_worst = frame.with_columns(
        label=pl.col("label").fill_null("sepsis"),
        said=pl.when(pl.col("label").is_null()).then(pl.lit("cold")).otherwise("said"),
    )
    data = {"prediction": "said", "missing": "drop", "groups": ["w"]}
    dropped, filled = (judged(each, data, costs={"confusion": CONFUSION}) for each in (frame, at_worst))
    assert dropped.measures["cost"].upper == pytest.approx(filled.measures["cost"].upper, rel=1e-3)
    assert "Accuracy" in dropped.markdown()


def test_each_of_several_targets_may_have_classes(tmp_path):
    frame = visits(19)
    priced = {"probabilities": COLUMNS, "costs": {"confusion": CONFUSION}}
    targets = [
        {"name": "a", "label": "label", "prediction": "said"},
        {"name": "b", "label": "label"} | priced,
    ]
    result = judged(frame, {"groups": ["w"]}, target=targets)
    result.write(tmp_path / "out", pdf=False)
    for name, decided in signoff.load_policy(tmp_path / "out").decide(frame).items():
        assert (decided == frame["label"].to_numpy()).sum() == result.targets[name].measures["accuracy"].k
    assert json.loads((tmp_path / "out" / "policy.json").read_text())["format"] == 3


def test_a_cluster_may_hold_the_dearest_confusion_many_times():
    frame = pl.DataFrame({"label": CLASSES * 100, "said": CLASSES * 100, "ward": np.arange(400) // 4})
    data = {"prediction": "said", "cluster": "ward", "max_cluster": 4}
    cost = judged(frame, data, costs={"confusion": CONFUSION}).measures["cost"]
    assert cost.upper == pytest.approx(10 * (1 - 0.05 ** (1 / 100)), rel=1e-3)


def test_a_matrix_follows_digits_as_text_in_the_order_that_scikit_learn_sorts_them():
    labels = np.arange(240).astype(object) % 12
    for given in (labels.astype(int), labels.astype(str)):
        classes = np.unique(given)  # as `classes_` is
        matrix = (given[:, None] == classes) * 0.88 + 0.01
        config = {"data": {"task": "multiclass"}}
        assert signoff.evaluate(scores=matrix, labels=given, config=config).measures["accuracy"].value == 1
    with pytest.raises(signoff.SignoffError, match="unclear which column is which class"):
        signoff.evaluate(scores=matrix[given != "3"], labels=given[given != "3"], config=config)

"""What the pages say, for ordinary and for degenerate data."""

import re
from html import unescape

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from support import oracles
from support.oracles import Rows
from support.projects import COSTS, ONE_FILE, gate, rows

import signoff
from signoff.inputs.dataset import SourceFile
from signoff.report.record.branding import Branding
from signoff.report.render.document import Document, Media

SELECTIVE = 'task = "selective"\ncorrect = "label"\n'
FIXED = "[policy]\nthreshold = 0.5\n"


def words(html, section=None):
    body = html[html.index("<main>") : html.index("</main>")]
    body = re.sub("<script.*?</script>", "", body, flags=re.S)  # the explorer's data are not shown
    if section:
        body = re.search(f'<section id="{section}">(.*?)</section>', body, re.S)[1]
    return " ".join(unescape(re.sub("<[^>]+>", " ", re.sub("</?bdi>", "", body))).split())


DATA = {
    "one row": ([0.5], [1]),
    "no positives": ([0.9, 0.5, 0.2], [0, 0, 0]),
    "no negatives": ([0.9, 0.5, 0.2], [1, 1, 1]),
    "constant": ([0.2] * 4, [0, 1, 0, 0]),
    "perfect": ([1.0, 0.8, 0.3, 0.0], [1, 1, 0, 0]),
    "backwards": ([1.0, 0.8, 0.3, 0.0], [0, 0, 1, 1]),
    "useless": tuple(rows(1, gap=0)),
}
KINDS = {
    "threshold": {"costs": {"false_negative": 4}, "sensitivity": {"prevalence": [0.1, 0.9]}},
    "band": {
        "costs": {"false_negative": 4, "abstain": 0.3, "true_positive": -1},
        "sensitivity": {"prevalence": [0.1, 0.9]},
    },
    "selective": {"costs": {"abstain": 0.2}, "data": {"task": "selective", "correct": "label"}},
}


def degenerate(name, kind):
    frame = pl.DataFrame(dict(zip(("score", "label"), DATA[name], strict=True)))
    frame = frame.with_columns(old=1 - pl.col("score"), g=pl.int_range(pl.len()) % 2)
    config = KINDS[kind] | {"baseline": {"score": "old"}}
    return frame, config | {"data": config.get("data", {}) | {"groups": ["g"], "scale": "probability"}}


def assert_whole(project, result):
    text = words(result.write("out", pdf=False)["report.html"].read_text("utf-8"))
    assert not re.search(r"\b(nan|None|inf)\b|−0(?![.\d])|\{|\}", text.split("Configuration, as")[0])
    assert project.run("verify", "out").status == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", DATA)
def test_degenerate_data_give_a_whole_report_that_verifies(project, name, kind):
    result = signoff.evaluate(*degenerate(name, kind))
    assert result.outcome.cells == Rows.of(*DATA[name]).cells(result.policy)
    assert_whole(project, result)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", DATA)
def test_a_gate_on_degenerate_data_is_judged_only_if_an_error_could_show(project, name, kind):
    frame, config = degenerate(name, kind)
    config["gate"] = [{"measure": "risk", "max": 0.1}]
    if kind != "selective":  # the others have no certificate for the risk
        config["policy"] = {"threshold": 0.6} | ({"abstain_from": 0.4} if kind == "band" else {})
    if kind != "selective" and name in ("one row", "no positives", "no negatives"):
        with pytest.raises(signoff.DataError, match="cannot pass"):
            signoff.evaluate(frame, config)
        return
    result = signoff.evaluate(frame, config)
    cells = Rows.of(*DATA[name]).cells(result.policy)
    wrong, decided = oracles.rate("risk", cells)
    assert result.outcome.cells == cells
    assert result.verdict == ("fail" if wrong > 0.1 * decided else "inconclusive")
    assert_whole(project, result)


def test_undefined_values_say_why(project):
    ran = project.data(scores="score,label\n0.9,0\n0.1,0\n").report(ONE_FILE)
    assert "Recall there are no positives undefined" in words(ran.html, "results")
    assert "Precision there are no flagged cases undefined" in words(ran.html, "results")
    assert "Ranking cannot be judged, because there are no positives" in words(ran.html, "ranking")


def test_zero_errors_show_their_bound(project):
    ran = project.data(scores="score,label\n" + "0.9,1\n" * 149).report(
        ONE_FILE + SELECTIVE + "[costs]\nabstain = 0.1\n" + FIXED
    )
    assert "the risk could be up to 2.00%" in words(ran.html, "results")


def test_sections_appear_only_when_they_apply(project):
    ran = project.data(scores=rows(1)).report(ONE_FILE)
    assert re.findall('<section id="(\\w+)"', ran.html) == [
        "summary", "scope", "choice", "results", "ranking", "limits",
        "explore", "thresholds", "methods", "provenance",
    ]  # fmt: skip


def test_the_choice_names_ties_trivial_costs_and_the_range_of_costs(project):
    scores = "score,label\n0.9,1\n0.5,0\n0.5,0\n0.5,0\n0.5,1\n0.1,0\n"
    ran = project.data(scores=scores).report(
        ONE_FILE + "[costs]\nfalse_positive = 0.1\nfalse_negative = 0.3\n"
    )
    text = words(ran.html, "choice")
    assert "2 candidates share the minimum exactly, in order of preference: flag ≥ 0.8; flag ≥ 0.2" in text
    assert "Flagging all 0.4 " in text and "Clearing all 0.6 " in text
    assert "costs from 0 to 0.300 (from 0 to 3.00 times a false flag)" in text


def test_a_band_counts_reviews_both_ways(project):
    ran = project.data(scores="score,label\n0.9,1\n0.5,1\n0.5,0\n0.5,0\n0.1,0\n").report(
        ONE_FILE + COSTS + "abstain = 0.1\n" + gate("recall", "min", 0.5)
    )
    assert "All counted as flagged 2 2 0 1" in words(ran.html, "abstention")
    assert "All counted as cleared 1 0 1 3" in words(ran.html, "abstention")
    assert "not counting reviews" in words(ran.html, "summary")


def test_a_good_total_hides_neither_an_unserved_nor_a_backwards_group(project):
    good = rows(1, 2000, gap=5).with_columns(site=pl.lit("north"))
    backwards = rows(2, 80, gap=5).with_columns(score=1 - pl.col("score"), site=pl.lit("east"))
    unserved = rows(3, 40).with_columns(pl.col("score") / 10, site=pl.lit("south"))
    tiny = rows(4, 3).with_columns(pl.lit(0.9).alias("score"), site=pl.lit(None, pl.String))
    config = SELECTIVE + 'groups = ["site"]\n[costs]\nabstain = 0.1\n' + FIXED
    ran = project.data(scores=pl.concat([good, backwards, unserved, tiny])).report(
        ONE_FILE + config + gate("coverage", "min", 0.2) + 'by = "site"\n'
    )
    results = {entry["group"]: entry["result"] for entry in ran.result["gates"]}
    assert results == {"north": "pass", "east": "pass", "south": "fail", "(missing)": "pass"}
    assert ("south" in ran.warnings["group-unserved"], "east" in ran.warnings["group-backwards"]) == (
        True,
        True,
    )
    auc = ran.result["groups"]["site"]["east"]["ranking"]["roc_auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(backwards["label"], backwards["score"]))
    text = words(ran.html, "groups")
    assert (
        text.index("south never answered") < text.index("north") < text.index("(missing) too small to judge")
    )


def test_the_html_lists_every_group_under_its_whole_name_and_paper_the_worst(project):
    name = "Regional distribution centre number {} of the northern area, east wing"
    frame = rows(1, 5000).with_columns(g=pl.format(name, pl.int_range(pl.len()) % 60))
    frame = frame.with_columns(score=pl.when(g=name.format(37)).then(0.1).otherwise("score"))
    config = ONE_FILE + 'groups = ["g"]\n' + FIXED + gate("recall", "min", 0.7) + 'by = "g"\n'
    ran = project.data(scores=frame).report(config)
    text = words(ran.html, "groups")
    assert all(text.count(name.format(number)) >= 2 for number in range(60))
    assert text.startswith(f"4 Groups Recall where g is “{name.format(37)}” is 0%")
    assert f"“{name.format(37)}”" in words(ran.html, "summary")
    result = signoff.load("out")
    document = Document(result.contents.record, result.contents.tables, Branding())
    files = {"thresholds": SourceFile("thresholds.csv", 0, "")}
    paper = document.render("paper", Media(dict.fromkeys(document.charts("paper"), ""), files))
    assert "40 more groups: see the HTML report" in words(paper, "groups")


def test_the_higher_ap_being_costlier_is_said(project):
    frame = rows(1, gap=3).with_columns(old=rows(1, gap=2)["score"])
    config = ONE_FILE + '[policy]\nthreshold = 0.95\n[baseline]\nscore = "old"\nthreshold = 0.5\n'
    config += "[costs]\nfalse_positive = 1\n"
    ran = project.data(scores=frame).report(config)
    errors = [
        ((frame[c] >= t) != frame["label"].cast(bool)).mean() for c, t in (("score", 0.95), ("old", 0.5))
    ]
    assert ran.result["comparison"]["cost"]["difference"] == pytest.approx(errors[0] - errors[1])
    assert "This model has the higher average precision, yet is the costlier one" in words(
        ran.html, "baseline"
    )
    assert "despite its higher average precision" in ran.warnings["costlier-than-baseline"]


def test_a_baseline_threshold_chosen_on_the_judged_rows_gets_no_guarantee(project):
    frame = rows(1, gap=4).with_columns(old=rows(1, gap=1)["score"])
    ran = project.data(scores=frame).report(ONE_FILE + FIXED + '[baseline]\nscore = "old"\n')
    assert "no bound applies" in words(ran.html, "baseline")


def test_clusters_get_no_interval_or_test_that_assumes_independent_rows(project):
    frame = rows(1).with_columns(old=rows(1, gap=1)["score"], c=pl.int_range(pl.len()) // 5)
    ran = project.data(scores=frame).report(
        ONE_FILE + 'cluster = "c"\n' + FIXED + '[baseline]\nscore = "old"\n'
    )
    result = ran.result
    assert {result["ranking"][name]["formula"] for name in ("average_precision", "roc_auc")} == {"sandwich/1"}
    assert (result["comparison"]["roc_auc"]["p"], result["comparison"]["mcnemar"]["p"]) == (None, None)
    assert {estimate["standing"] for estimate in result["measures"].values()} == {"approximate"}
    assert project.run("verify", "out").status == 0


def test_calibration_needs_declared_probabilities(project):
    frame = rows(1, 2000).with_columns(pl.col("score") ** 6)
    assert project.data(scores=frame).report(ONE_FILE).result["calibration"] is None
    ran = project.report(ONE_FILE + 'scale = "probability"\n' + COSTS)
    assert ran.result["calibration"]["brier"] == pytest.approx(
        brier_score_loss(frame["label"], frame["score"])
    )
    assert "a threshold of 0.200" in words(ran.html, "calibration")
    assert "miscalibrated" in ran.warnings


def test_a_thousand_classes():
    rng = np.random.default_rng(0)
    truth = rng.integers(1000, size=1500)
    chances = rng.random((1500, 1000)) / 1000
    answers = np.where(np.arange(1500) < 40, 7, truth)
    truth[:40] = 3
    chances[np.arange(1500), answers] = 0.5
    frame = pl.DataFrame(chances, schema=[f"p{i}" for i in range(1000)]).with_columns(label=truth)
    data = {"task": "selective", "probabilities": {str(i): f"p{i}" for i in range(1000)}}
    result = signoff.evaluate(frame, {"data": data, "costs": {"abstain": 0.5}})
    assert [(c.truth, c.predicted, c.count) for c in result.confusions] == [("3", "7", 40)]
    assert result.classes["3"].outcome.errors == 40
    assert len(result.classes) == len(set(truth))


def test_a_grid_reports_the_range_that_holds_the_true_areas(project):
    frame = rows(1, digits=9)
    ran = project.data(scores=frame).report(ONE_FILE + "resolution = 0.05\n")
    least, most = ran.result["ranking"]["roc_auc"]["grid_range"]
    assert least < roc_auc_score(frame["label"], frame["score"]) < most
    assert "Before rounding to the grid" in ran.html


def test_a_long_table_is_an_excerpt_that_holds_the_policy(project):
    ran = project.data(scores=rows(1, 3000, digits=9)).report(ONE_FILE)
    text = words(ran.html, "thresholds")
    outcome = ran.result["outcome"]
    assert "of the 3,001 candidates" in text
    assert f"threshold of {ran.result['policy']['threshold']} is shaded" in text
    assert (
        f"{ran.result['policy']['threshold']}, so {ran.result['optimum']['threshold']} is shaded" in ran.html
    )
    assert f"{ran.result['policy']['threshold']} {outcome['tp']:,} {outcome['fp']:,}" in text


def test_a_policy_that_flags_everything_says_so(project):
    ran = project.data(scores=rows(1)).report(ONE_FILE + "[policy]\nthreshold = 0\n")
    assert "The policy flags every case on these rows, so the model adds nothing" in ran.out


def test_a_grid_rules_out_the_log_loss(project):
    ran = project.data(scores="score,label\n0.004,1\n0.5,0\n").report(
        ONE_FILE + 'scale = "probability"\nresolution = 0.01\n'
    )
    assert ran.result["calibration"]["log_loss"] is None
    assert "rounded down to a grid of 0.01" in words(ran.html, "calibration")


def test_a_class_whose_confidence_runs_backwards_reaches_page_one():
    frame = rows(1).with_columns(
        truth=pl.lit("R (x) and D"), answer=pl.col("label").replace_strict({0: "R (x) and D", 1: "b"})
    )
    frame = pl.concat([frame, frame.with_columns(truth=pl.lit("b"))])
    data = {"task": "selective", "label": "truth", "prediction": "answer"}
    result = signoff.evaluate(frame, {"data": data, "costs": {"abstain": 0.9}})
    assert (
        "“R (x) and D” (600 cases), the scores rank"
        in {w.code: w.message for w in result.warnings}["class-backwards"]
    )


def test_page_one_blames_only_the_limits_that_raised_the_cost(project):
    project.data(scores=rows(1))
    unmet = project.report(
        ONE_FILE + COSTS + gate("flag_rate", "max", 0.1, "constraint") + gate("recall", "min", 0.9)
    )
    assert "To meet the constraints, it costs" in words(unmet.html, "summary")
    idle = project.report(
        ONE_FILE + COSTS + gate("flag_rate", "max", 0.99, "constraint") + gate("recall", "min", 0.9)
    )
    assert "To meet the gates, it costs" in words(idle.html, "summary")


def test_the_worst_group_is_not_claimed_over_a_worse_small_one(project):
    small = pl.DataFrame({"score": [0.1, 0.9, 0.0], "label": [1, 1, 0], "g": ["small"] * 3})
    frame = pl.concat([rows(1).with_columns(g=pl.lit("large")), small])
    text = words(project.data(scores=frame).report(ONE_FILE + 'groups = ["g"]\n' + FIXED).html, "groups")
    assert "Among groups with at least 30 positives, miss rate is worst where g is “large”" in text


def test_other_candidates_are_printed_in_few_digits_that_decide_alike(project):
    frame = rows(1, digits=15)
    ran = project.data(scores=frame).report(ONE_FILE + COSTS)
    table = ran.html.partition('id="sensitivity"')[2].partition("</table>")[0]
    printed = re.findall(r"flag\s≥\s(0\.\d+)", unescape(re.sub("<[^>]*>", "", table.replace("</td>", " "))))
    exact = [each["best"]["threshold"] for each in ran.result["choice"]["price_scenarios"]]
    assert max(map(len, printed)) <= 7
    assert [(frame["score"] >= float(edge)).sum() for edge in printed] == [
        (frame["score"] >= edge).sum() for edge in exact
    ]

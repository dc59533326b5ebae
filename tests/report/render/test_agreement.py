"""No later section, chart or export says what page 1 withholds, or contradicts it."""

import html
import re

import numpy as np
import polars as pl
import pytest
from support.projects import TWO_FILES, gate, rows, sized

import signoff
from signoff.report import exports
from signoff.report.render import numbers
from signoff.report.render.explorer import Explorer
from signoff.report.study.conclusions import conclude

COSTS = {"false_negative": 2}


def page(result, folder):
    return result.write(folder, pdf=False)["report.html"].read_text("utf-8")


def words(markup):
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", markup)).split())


def section(markup, name):
    return words(re.search(f'(?s)<section[^>]*id="{name}".*?</section>', markup)[0])


def codes(result):
    return [warning.code for warning in result.warnings]


def blanked(seed, kept):
    """Rows that keep only a share of the labels under 0.7."""
    frame = rows(seed, 3000).with_columns(g=pl.Series(["a", "b"] * 1500), old=rows(seed + 9, 3000)["score"])
    is_kept = (frame["score"] >= 0.7) | pl.Series(np.random.default_rng(seed).random(len(frame)) < kept)
    return frame.with_columns(label=pl.when(is_kept).then("label"))


@pytest.mark.parametrize(("missing", "kept"), [("drop", 0), ("drop", 0.2), ("random", 0.2)])
def test_what_the_labelled_rows_cannot_show_is_withheld_everywhere(missing, kept, tmp_path):
    config = {
        "data": {"missing": missing, "scale": "probability", "groups": ["g"]},
        "costs": COSTS,
        "policy": {"threshold": 0.7},
        "baseline": {"score": "old", "threshold": 0.5},
        "sensitivity": {"prevalence": [0.01]},
    }
    result = signoff.evaluate(blanked(1, kept), config)
    markup = page(result, tmp_path)
    cost, ap, auc = result.measures["cost"], result.ranking.average_precision, result.ranking.roc_auc
    costs = [cost, result.comparison.cost, *(part.measures["cost"] for part in result.groups["g"].values())]
    biased = [numbers.amount(abs(each.value)) for each in costs]
    biased += [numbers.percent(result.measures[name].value) for name in ("recall", "risk") if kept]
    biased += [numbers.area(ap.value), numbers.area(auc.value)]
    before_the_table = words(markup[: markup.index('id="thresholds"')])
    for text in (before_the_table, str(result), result.markdown()):
        assert [figure for figure in biased if re.search(rf"(?<![\d.]){figure}(?![\d%])", text)] == []
    assert "unknown" in section(markup, "ranking") and "unknown" in section(markup, "choice")
    assert not re.search('id="(calibration|grades|sensitivity)"|<figure', markup)
    assert result.figures() == {}
    assert {"cost", "recall", "average_precision", "roc_auc"}.isdisjoint(result.metrics())
    assert result.metrics()["precision"] == result.measures["precision"].value
    tables = result.tables()
    assert tables["thresholds"]["total_cost"].is_null().all()
    for name in ("measures", "groups"):
        assert tables[name].filter(measure="cost")["value"].is_null().all()
    assert {"miscalibrated", "costlier-than-baseline", "costlier-than-trivial"}.isdisjoint(codes(result))
    assert result.metrics()["flag_rate"] == (blanked(1, kept)["score"] >= 0.7).mean()


def test_classes_are_not_ranked_on_labels_that_are_mostly_missing(tmp_path):
    truth = pl.Series(list("abc") * 300)
    frame = pl.DataFrame(
        {"label": truth, "answer": truth.shuffle(0).zip_with(rows(1, 900)["label"] == 1, truth)}
    )
    frame = frame.with_columns(label=pl.when(pl.int_range(900) % 2 == 0).then("label"))
    result = signoff.evaluate(
        frame, {"data": {"task": "multiclass", "prediction": "answer", "missing": "drop"}}
    )
    text = words(page(result, tmp_path))
    values = [result.measures["accuracy"], *(part.measures["recall"] for part in result.classes.values())]
    assert [each.value for each in values if f" {numbers.percent(each.value)}" in text] == []
    assert "undefined" not in text.partition("Limits This report")[0]
    assert {"accuracy", "balanced_accuracy"}.isdisjoint(result.metrics())


def test_targets_taken_together_withhold_what_each_does():
    targets = [{"name": name, "score": name, "label": "label"} for name in ("score", "old")]
    config = {"data": {"missing": "drop"}, "policy": {"threshold": 0.7}, "target": targets}
    result = signoff.evaluate(blanked(1, 0.2), config)
    assert "Together recall unknown" in " ".join(str(result).split())
    assert [name for name in result.metrics() if name.endswith("/recall")] == []


def test_a_bound_that_allows_for_missing_labels_stands_without_the_value():
    config = {"data": {"missing": "drop"}, "costs": COSTS, "policy": {"threshold": 0.7}}
    result = signoff.evaluate(blanked(1, 0.2), config | {"gate": ["cost<=1.9"]})
    assert result.verdict == "pass" and "passed (unknown, bound 1." in str(result)
    assert "cost" not in result.metrics() and result.metrics()["cost_upper"] == result.gates[0].bound


@pytest.mark.parametrize(
    ("measure", "side", "limit", "more"),
    [
        ("flag_rate", "max", 0.1, {}),
        ("flag_rate", "max", 0.1, {"gate": ["specificity>=0.1"], "data": {"weight": "w", "max_weight": 5}}),
        ("abstain_rate", "max", 0.05, {"costs": {"abstain": 0.05}}),
        (
            "coverage",
            "min",
            0.6,
            {"data": {"task": "selective", "correct": "label"}, "costs": {"abstain": 0.1}},
        ),
        ("flag_rate", "max", 0.1, {"policy": {"by": "g"}}),
        ("abstain_rate", "max", 0.05, {"policy": {"by": "g"}, "costs": {"abstain": 0.05}}),
    ],
)
def test_a_constraint_on_a_share_of_all_cases_counts_the_unlabelled_rows(measure, side, limit, more):
    frame = sized(rows(1, 1500, digits=9)).with_columns(g=pl.Series(["a", "b"] * 750))
    is_blank = (pl.col("score") > 0.5) & (pl.int_range(pl.len()) % 3 > 0) | (pl.col("score") < 0.05)
    frame = frame.with_columns(label=pl.when(~is_blank).then("label"))
    config = more | {"data": {"missing": "drop", **more.get("data", {})}}
    config["constraint"] = [{"measure": measure, side: limit}]
    result = signoff.evaluate({"validation": frame, "test": frame}, config, draft=True)
    slack = (limit - result.measures[measure].value) * (1 if side == "max" else -1)
    assert 0 <= slack < 0.02 and result.measures[measure].n == len(frame)


def test_the_validation_figure_of_a_constraint_counts_the_unlabelled_rows():
    data = {"validation": blanked(1, 0.2), "test": blanked(2, 0.2)}
    config = {"data": {"missing": "drop"}, "constraint": [{"measure": "flag_rate", "max": 0.1}]}
    result = signoff.evaluate(data, config)
    flagged = (data["validation"]["score"] >= result.policy.threshold).mean()
    assert result.choice.measures["flag_rate"].value == flagged > 0.09


def test_rows_drawn_by_label_keep_what_needs_no_mix(tmp_path):
    result = signoff.evaluate(rows(1), {"data": {"drawn_by": "label"}, "policy": {"threshold": 0.5}})
    assert {"recall", "roc_auc"} <= set(result.metrics())
    assert {"precision", "average_precision"}.isdisjoint(result.metrics())
    assert list(result.figures()) == ["roc"]
    assert "Average precision is unknown" in section(page(result, tmp_path), "ranking")


def test_after_a_test_a_draft_asks_for_fresh_rows(splits):
    draft = " ".join(splits.report(TWO_FILES + gate("recall", "min", 0.8), "--draft").out.split())
    assert "fresh" not in draft
    splits.report()
    draft = " ".join(splits.report(TWO_FILES + gate("recall", "min", 0.7), "--draft").out.split())
    assert "on fresh rows" in draft and "fresh test cases, its chance" in draft
    assert splits.report().result["evidence"] == "exploratory"
    assert splits.data(test=rows(7)).report().result["verdict"] == "pass"


def first_chart(result):
    name = conclude(result.contents.record.findings[0]).chart
    return name, exports.charts(result.contents)[name]


def test_with_no_policy_the_chart_shades_the_constraints_and_no_gate():
    limits = [{"measure": "recall", "min": 0.99}, {"measure": "precision", "min": 0.95}]
    result = signoff.evaluate(rows(1), {"constraint": limits, "gate": ["recall>=0.5"]})
    region = first_chart(result)[1].region
    assert (result.policy, region.x, region.y) == (None, (0.99, 1), (0.95, 1))
    assert region.label == "within the\nconstraints"


def test_a_region_that_leaves_a_limit_out_names_those_that_it_shows():
    config = {"constraint": [{"measure": "flag_rate", "max": 0.5}], "gate": ["miss_rate<=0.3"]}
    assert first_chart(signoff.evaluate(rows(1), config))[1].region.label == "within limit on\nmiss rate"


def test_sensitivity_and_specificity_are_shown_on_the_roc_curve(tmp_path):
    config = {"gate": ["sensitivity>=0.7", "specificity>=0.75"], "policy": {"threshold": 0.5}}
    result = signoff.evaluate(rows(1), config)
    name, chart = first_chart(result)
    assert (name, chart.region.x, chart.region.y) == ("roc", (0, 0.25), (0.7, 1))
    assert exports.charts(result.contents)["precision_recall"].region is None
    assert chart.marks[0].x == [result.measures["false_positive_rate"].value]
    assert "against the false positive rate" in page(result, tmp_path).split('id="end-of-summary"')[0]


def test_no_chart_gives_a_certified_risk_a_better_bound():
    config = {
        "data": {"task": "selective", "correct": "label"},
        "costs": {"abstain": 0.3},
        "gate": ["risk<=0.3"],
    }
    certified = signoff.evaluate(rows(1, 2000), config)
    assert certified.evidence == "certified" and "bound_by_size" not in exports.charts(certified.contents)
    held_out = signoff.evaluate({"validation": rows(1, 2000), "test": rows(2, 2000)}, config)
    assert "bound_by_size" in exports.charts(held_out.contents)


def test_a_gap_that_chance_cannot_explain_is_called_so(fabric):
    assert "4.41 points. That is more than chance" in section(
        (fabric / "report.html").read_text("utf-8"), "groups"
    )


def test_a_model_that_answers_every_case_is_not_said_to_add_nothing():
    frame = pl.DataFrame({"label": list("abc") * 99, "answer": list("abcabcabb") * 33, "score": 0.8})
    config = {"data": {"task": "multiclass", "prediction": "answer"}, "costs": {"abstain": 0.9}}
    result = signoff.evaluate(frame, config | {"policy": {"threshold": 0.1}, "gate": ["accuracy>=0.7"]})
    assert result.verdict == "pass" and "adds nothing" not in str(result)


@pytest.mark.parametrize(
    ("threshold", "gates", "measure"),
    [
        (0.96, ["recall<=0.08 between g"], "recall"),
        (0.96, ["precision>=0.6"], "recall"),
        (0.04, ["recall>=0.9"], "specificity"),
        (0.96, ["recall>=0.01"], None),
        (0.5, ["recall<=0.08 between g"], None),
    ],
)
def test_a_policy_that_passes_by_doing_almost_nothing_has_a_warning(threshold, gates, measure):
    frame = rows(1, 6000).with_columns(g=pl.Series(["a", "b"] * 3000))
    config = {"data": {"groups": ["g"]}, "policy": {"threshold": threshold}, "gate": gates}
    result = signoff.evaluate(frame, config)
    assert result.verdict == "pass"
    assert [each.values["measure"] for each in result.warnings] == [measure] * bool(measure)


def test_with_no_stated_costs_nothing_is_about_costs(tmp_path):
    frame = rows(1, 2000, prevalence=0.05).with_columns(old=rows(2, 2000)["score"])
    config = {
        "data": {"scale": "probability"},
        "policy": {"threshold": 0.3},
        "baseline": {"score": "old", "threshold": 0.9},
        "sensitivity": {"prevalence": [0.01]},
    }
    result = signoff.evaluate(frame, config)
    markup = page(result, tmp_path)
    names = ("choice", "results", "sensitivity", "baseline", "ranking", "calibration", "explore")
    for text in (str(result), result.markdown(), *(section(markup, name) for name in names)):
        assert re.findall("(?i).{20}(?:cost|cheap)", text) == []
    fewest = min(((frame["score"] >= edge) != frame["label"]).sum() for edge in frame["score"].unique())
    assert f"The fewest errors that any candidate makes are {fewest}," in section(markup, "choice")
    assert "costlier-than-trivial" in codes(signoff.evaluate(frame, config | {"costs": COSTS}))


def test_the_heaviest_row_is_within_the_weight_that_is_printed():
    frame = rows(1).with_columns(w=pl.Series([99.6997] + [1.5] * 599))
    assert "heaviest seen, 99.7," in str(
        signoff.evaluate(frame, {"data": {"weight": "w"}, "policy": {"threshold": 0.5}})
    )


@pytest.mark.parametrize("has_scores", [False, True])
def test_with_nothing_to_move_there_is_no_trace_of_an_explorer(has_scores, tmp_path):
    frame = rows(1).with_columns(
        rule=pl.when(pl.col("score") > 0.5).then(pl.lit("flag")).otherwise(pl.lit("clear"))
    )
    result = signoff.evaluate(frame if has_scores else frame.drop("score"), {"data": {"action": "rule"}})
    markup = page(result, tmp_path)
    assert "DecompressionStream" not in markup and "xplore" not in words(markup)


def test_an_explorer_made_from_stored_tables_withholds_what_unlabelled_rows_bear_on(tmp_path):
    result = signoff.evaluate(blanked(1, 0.9), {"data": {"missing": "drop"}, "policy": {"threshold": 0.7}})
    result.write(tmp_path, pdf=False)
    for contents, is_unknown in ((result.contents, False), (signoff.load(tmp_path).contents, True)):
        unknown = Explorer(contents.record.findings[0], contents.tables[None]).unknown
        assert ("flag_rate" in unknown, "recall" in unknown) == (is_unknown, False)

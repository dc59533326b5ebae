"""`signoff check`: its statuses against SciPy, and what it does with the rows that users have."""

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.projects import (
    COSTS,
    RECALL,
    ROOT,
    TWO_FILES,
    fixed,
    gate,
    pdf_pages,
    rows,
    sized,
    snapshot,
    with_ids,
)
from support.service import TIMED, checked, month, months, signed_off, statuses, unlabelled

import signoff
from signoff.report.record import digests

PRECISION, FLAGS = gate("precision", "min", 0.6), gate("flag_rate", "max", 0.45)
BASE = COSTS + fixed(0.5)
SPLITS = ("validation", "test")


def counted(caught, missed, day="2027-01-10"):
    cells = [(0.9, 1, caught), (0.1, 1, missed), (0.9, 0, 3), (0.1, 0, 400)]
    return pl.DataFrame([(*cell, day) for cell in cells], ["score", "label", "n", "day"], orient="row")


def test_a_decaying_model_is_breached_in_the_month_that_it_broke(project):
    signed_off(project)
    before = snapshot(project.path)
    project.data(service=pl.concat([months(2.5, 2.5, 1.05, 0.3), unlabelled(month(5, 0.3))]))
    ran = project.run("check", "service.csv", folder="checks/m/1")
    assert (ran.status, statuses(ran)) == (1, ["holds", "holds", "at-risk", "breached", "unlabelled"])
    assert [period["period"] for period in ran.result["periods"]] == [f"2027-0{n}" for n in range(1, 6)]
    assert before.items() <= snapshot(project.path).items()
    first = pdf_pages(ran.folder / "report.pdf")[0]
    assert all(
        text in first for text in ("Recall is below its limit", "In April 2027", "held in February 2027")
    )
    last = ran.result["periods"][-1]
    flagged = (month(5, 0.3)["score"] >= 0.5).sum()
    assert (last["gates"], list(last["measures"]), last["actions"]["flag"]) == ([], ["flag_rate"], flagged)
    assert last["changes"]["flag_rate"]["direction"] == "up"
    for path in (ran.folder, ran.folder / "report.pdf"):
        assert project.run("verify", path).status == 0
    assert project.run("verify", ran.folder, "--recompute", "signoff.toml").status == 0


def test_a_period_alone_has_its_share_of_the_years_error(project):
    signed_off(project, BASE + RECALL + PRECISION)
    project.configure(TIMED + 'count = "n"\n' + BASE + RECALL + PRECISION)
    caught = [110, *[180] * 59, 116]
    weeks = (counted(k, 200 - k, str(np.datetime64("2027-01-04") + 7 * at)) for at, k in enumerate(caught))
    ran = checked(project, pl.concat(weeks), "--every", "week")
    first, *_, last = ran.result["periods"]
    level = 0.05 / 52 / 2
    assert (first["period"], first["status"], last["status"]) == ("2027-W01", "breached", "at-risk")
    assert first["gates"][0]["at_best"] == pytest.approx(stats.beta.isf(level, 111, 90))
    assert last["gates"][0]["at_best"] == pytest.approx(stats.beta.isf(level / 4, 117, 84))
    assert "in all of these at most 5.87%" in ran.html
    assert "breached earlier" in ran.out


def test_a_breach_that_is_followed_by_too_few_rows_is_still_told(project):
    signed_off(project)
    ran = checked(project, pl.concat([months(2.5, 0.3), month(3, 1, size=20)]))
    assert (ran.status, statuses(ran)[-1]) == (1, "open")
    assert "first breached in February 2027" in ran.out


@pytest.mark.parametrize(
    ("course", "status"),
    [
        (["holds", "open"], 0),
        (["breached", "open", "open"], 1),
        (["breached", "unlabelled"], 1),
        (["breached", "holds"], 0),
        (["breached", "holds", "open"], 0),
        (["breached", "holds", "breached", "open"], 1),
    ],
)
def test_a_check_exits_with_1_from_a_breach_until_a_period_holds_again(project, course, status):
    signed_off(project)
    project.configure(TIMED + 'count = "n"\n' + BASE + RECALL)
    caught = {"holds": 180, "open": 140, "breached": 100, "unlabelled": 180}
    frame = pl.concat(
        unlabelled(counted(caught[each], 200 - caught[each], f"2027-0{at}-10"), each == "unlabelled")
        for at, each in enumerate(course, 1)
    )
    ran = checked(project, frame)
    assert (statuses(ran), ran.status, signoff.load(ran.folder).exit_status) == (course, status, status)


@pytest.mark.parametrize(
    ("delay", "options", "due"),
    [
        (31, [], ["holds", "holds", "unlabelled"]),
        (40, [], ["holds", "holds", "unlabelled"]),
        (54, [], ["holds", "unlabelled", "unlabelled"]),
        (31, ["--as-of", "2027-04-28"], ["holds", "holds", "breached"]),
    ],
)
def test_labels_that_are_not_due_are_not_used(project, delay, options, due):
    signed_off(project)
    project.configure(TIMED + f"label_delay = {delay}\n" + BASE + RECALL)
    frame = months(2.5, 2.5, 0)
    ran = checked(project, frame, *options)
    assert (statuses(ran), ran.status) == (due, int("breached" in due))
    cutoff = np.datetime64(options[-1] if options else "2027-03-28") - delay
    if due[1] == "holds":
        assert ran.result["periods"][1]["labelled"] == (month(2)["day"].to_numpy() <= cutoff).sum()
    assert [period["rows"] for period in ran.result["periods"]] == [1500] * 3


@pytest.mark.parametrize("setting", ["", "prevalence = 0.01\n", 'weight = "w"\n'])
def test_a_labelled_queue_shows_precision_and_workload_but_no_recall(project, setting):
    signed_off(project)
    project.configure(TIMED + 'missing = "drop"\n' + setting + BASE + RECALL + PRECISION + FLAGS)
    frame = sized(months(2.5, 0.5))
    ran = checked(project, unlabelled(frame, pl.col("score") < 0.5))
    found = [[each["status"] for each in period["gates"]] for period in ran.result["periods"]]
    assert found == [["open", "holds", "holds"], ["open", "breached", "at-risk"]]
    first = frame[:1500].with_columns(w=pl.col("w") if "w" in setting else 1)
    recall, precision, flags = (each["estimate"]["value"] for each in ran.result["periods"][0]["gates"])
    queue = first.filter(pl.col("score") >= 0.5)
    assert recall is None
    assert precision == pytest.approx(np.average(queue["label"], weights=queue["w"]))
    assert flags == pytest.approx(queue["w"].sum() / first["w"].sum())
    assert "can show precision, but no miss" in ran.out


def test_a_file_of_flagged_cases_alone_shows_no_workload(project):
    signed_off(project, BASE + RECALL + FLAGS)
    ran = checked(project, month(1).filter(pl.col("score") >= 0.5))
    period = ran.result["periods"][0]
    assert (period["status"], list(period["measures"]), period["scores"]) == ("open", ["precision"], None)


def test_labels_that_came_unevenly_raise_no_alarm_and_a_random_audit_counts(project):
    signed_off(project, 'missing = "random"\n' + BASE + RECALL)
    at = pl.int_range(pl.len())
    complaints = unlabelled(month(1), (pl.col("score") >= 0.5) & (at % 10 > 0))
    ran = checked(project, pl.concat([complaints, unlabelled(month(2), at % 2 == 0)]))
    assert (statuses(ran), ran.result["periods"][1]["labelled"]) == (["open", "holds"], 750)


def test_a_limit_that_needs_no_label_is_judged_without_them(project):
    signed_off(project, BASE + RECALL + FLAGS)
    ran = checked(project, unlabelled(pl.concat([month(1), month(2, prevalence=0.8)])))
    assert (statuses(ran), ran.status) == (["unlabelled", "breached"], 1)
    assert ran.result["periods"][1]["scores"]["moved"] and ran.result["periods"][1]["scores"]["shift"] > 0.3


def test_weights_amounts_clusters_and_groups_give_what_a_report_on_each_period_does(project):
    signed_off(project, COSTS + "abstain = 0.3\n[policy]\nthreshold = 0.6\nabstain_from = 0.4\n" + RECALL)
    settings = (
        'weight = "w"\nmax_weight = 5\namount = "eur"\nmax_amount = 200\ncluster = "who"\ngroups = ["site"]\n'
        "[costs]\nfalse_negative = { per_amount = 1 }\nabstain = 0.3\n"
        + gate("miss_rate", "max", 0.2)
        + "by_amount = true\n"
        + gate("recall", "min", 0.6)
        + 'by = "site"\n'
        + gate("cost", "max", 4)
    )
    at = pl.int_range(pl.len())
    frame = sized(months(2.5, 0.2, size=900)).with_columns(who=at // 3, site=pl.format("<s{}>", at % 2))
    project.configure(TIMED + settings)
    ran = checked(project, frame.sample(fraction=1, shuffle=True, seed=1))
    assert statuses(ran)[1] == "breached"
    assert ("<s1>" in ran.html, project.run("verify", "checked").status) == (False, 0)
    frozen = '[policy]\nfrom = "archive/m/1/1/policy.json"\n'
    alone = project.data(scores=frame[:900]).report(
        '[data]\nfile = "scores.csv"\n' + settings + frozen, out="b"
    )
    for own, other in zip(ran.result["periods"][0]["gates"], alone.result["gates"], strict=True):
        assert own["estimate"] == pytest.approx(other["estimate"])


def test_a_stated_prevalence_weighs_each_period_even_if_one_lacks_a_class(project):
    signed_off(project)
    project.configure(TIMED + "prevalence = 0.02\n" + BASE + PRECISION)
    ran = checked(project, pl.concat([month(1), month(2).filter(label=0), unlabelled(month(3))]))
    caught, false = ((month(1).filter(label=label)["score"] >= 0.5).mean() for label in (1, 0))
    assert statuses(ran) == ["breached", "open", "unlabelled"]
    precision = ran.result["periods"][0]["gates"][0]["estimate"]["value"]
    assert precision == pytest.approx(0.02 * caught / (0.02 * caught + 0.98 * false))


def test_a_selective_task_with_classes(project):
    def answers(frame):
        return frame.with_columns(answer=pl.lit("a"), label=pl.col("label").replace_strict({1: "a", 0: "b"}))

    settings = 'task = "selective"\nprediction = "answer"\n[costs]\nabstain = 0.2\n' + fixed(0.6)
    settings += gate("risk", "max", 0.1)
    project.data(validation=answers(rows(1, prevalence=0.8)), test=answers(rows(2, prevalence=0.8)))
    project.report(TWO_FILES + settings)
    frame = unlabelled(answers(months(2.5, 0.2, 0.2, prevalence=0.8)), pl.col("day").dt.month() == 3)
    ran = checked(project, frame, "--policy", "out", "--time", "day")
    assert statuses(ran) == ["holds", "breached", "unlabelled"]
    assert ("Risk is above its limit" in ran.html, "Abstentions per 1,000" in ran.html) == (True, True)


def test_named_classes_and_ids_that_recur_each_month(project):
    def named(frame):
        return frame.with_columns(
            pl.col("label").replace_strict({1: "bad", 0: "ok"}), id=pl.int_range(pl.len())
        )

    project.data(scores=named(rows(1)))
    project.report('[data]\nfile = "scores.csv"\nid = "id"\npositive = "bad"\n' + BASE + RECALL)
    frame = pl.concat([named(month(1)), named(month(2).filter(label=0)), unlabelled(named(month(3)))])
    ran = checked(project, frame, "--policy", "out/policy.json", "--time", "day")
    assert statuses(ran) == ["holds", "open", "unlabelled"]


@pytest.mark.parametrize("columns", [["score", "label"], ["score", "label", "day"]])
def test_one_batch_is_named_and_the_one_before_is_kept(project, columns):
    signed_off(project)
    checked(project, month(1)[columns], "--period", "first")
    ran = checked(project, month(2)[columns], "--period", "<i>spring</i>")
    assert [(each["period"], each["status"]) for each in ran.result["periods"]] == [
        ("<i>spring</i>", "holds")
    ]
    assert "<i>spring" not in ran.html
    assert json.loads((ran.folder / "earlier/1/result.json").read_text())["periods"][0]["period"] == "first"


@pytest.mark.parametrize(
    ("text", "words"), [(gate("recall", "min", 0.99), "it failed"), ("", "had no gates")]
)
def test_a_policy_that_never_passed_says_so(project, text, words):
    signed_off(project, BASE + text)
    ran = checked(project, month(1))
    assert all("never passed" in said and words in said for said in (ran.out, ran.html))
    assert "holds" not in statuses(ran)


def test_the_sign_offs_gates_apply_unless_others_are_set_which_is_said(project):
    signed_off(project)
    project.configure(TIMED + COSTS)
    assert statuses(checked(project, month(1, 0.3))) == ["breached"]
    project.configure(TIMED + COSTS + gate("recall", "min", 0.3))
    ran = checked(project, month(1, 0.3))
    assert (statuses(ran), "which were recall ≥ 70%" in ran.warnings["gates-changed"]) == (["holds"], True)


def test_the_rows_that_chose_the_policy_cannot_show_that_it_holds(project):
    signed_off(project, COSTS + RECALL)
    own = [rows(seed, digits=9).with_columns(day=pl.date(2027, seed, 1)) for seed in (1, 2)]
    ran = checked(project, pl.concat([*own, months(2.5, 2.5, 2.5)]))
    assert statuses(ran) == ["open", "holds", "holds"]
    assert [period["shares"] for period in ran.result["periods"]] == ["choosing", "test", None]


def test_a_lone_policy_and_one_of_format_1_can_be_checked(project):
    stored = ROOT / "tests/stored/format-1"
    shutil.copytree(stored / "archive", "archive")
    shutil.copy(stored / "signoff.toml", ".")
    frame = pl.read_csv(stored / "test.csv").with_columns(day=pl.lit("2027-05-03"))
    ran = checked(project, frame, "--time", "day")
    assert (ran.status, ran.result["periods"][0]["shares"]) == (0, "test")
    shutil.copy("archive/stored-example/1/1/policy.json", "lone.json")
    alone = checked(project, frame, "--time", "day", "--policy", "lone.json", out="alone")
    assert statuses(alone) == statuses(ran)
    assert "came without its report" in alone.html


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (
            lambda f: f.with_columns(pl.col("day").cast(str).replace("2027-01-03", "soon")),
            [],
            "not a date: line 4",
        ),
        (lambda f: f.with_columns(pl.col("day").shift(1)), [], "'day' is missing: line 2"),
        (lambda f: unlabelled(f).with_columns(pl.col("score").shift(1)), [], "'score' is missing: line 2"),
        (lambda f: f.with_columns(pl.col("score").shift(1)), [], "'score' is missing: line 2"),
        (lambda f: f.drop("day"), [], "no column 'day'"),
        (lambda f: f.clear(), [], "no rows"),
        (
            lambda f: f.with_columns(day=(7 * pl.int_range(pl.len())).cast(pl.Date)),
            ["--every", "week"],
            "more than 260 weeks",
        ),
        (lambda f: f, ["--policy", "absent.json"], "no such policy"),
        (lambda f: f, ["--archive", "elsewhere"], "no archived policy of m 1"),
        (lambda f: f, ["--period", "a", "--every", "week"], "Give one of them"),
        (lambda f: f, ["--as-of", "today"], "Give a date"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(project, change, options, words):
    signed_off(project)
    ran = checked(project, change(month(1)), *options)
    assert (ran.status, words in ran.err, ran.folder.exists()) == (2, True, False), ran.err


def test_undated_rows_need_a_name_and_a_sign_off_is_never_replaced(project):
    signed_off(project)
    before = snapshot(project.path / "out")
    assert "holds a sign-off" in checked(project, month(1), out="out").err
    assert "archived report" in checked(project, month(1), out="archive/m/1/1").err
    with pytest.raises(signoff.OutputError):
        signoff.check(month(1)).write("out")
    assert snapshot(project.path / "out") == before
    project.configure(TWO_FILES + BASE + RECALL)
    assert "--period" in checked(project, month(1)).err


def test_python_gives_what_the_command_does(project):
    signed_off(project)
    frame = months(2.5, 0.3)
    result = signoff.check(frame.to_pandas())
    assert (result.digest, result.exit_status) == (checked(project, frame).result["digest"], 1)
    assert "Recall is below its limit" in str(result)
    assert re.findall("<iframe|<img", result._repr_html_()) == ["<iframe"]
    with pytest.raises(TypeError):
        bool(result)
    assert signoff.load(result.write("again", pdf=False)["result.json"]) == result


def test_several_positives_ignored_rows_and_more_spellings_of_missing(project):
    settings = '[data]\nfile = "scores.csv"\npositive = [1, 2]\nignore = [-100]\nmissing_values = [-999]\n'
    project.data(scores=rows(1)).report(settings + BASE + RECALL)
    ignored, waiting = month(2, size=99).with_columns(label=-100), month(2).with_columns(label=-999)
    frame = pl.concat([month(1), ignored, waiting], how="vertical_relaxed")
    ran = checked(project, frame, "--policy", "out", "--time", "day")
    assert (statuses(ran), ran.result["periods"][1]["rows"]) == (["holds", "unlabelled"], 1500)


def test_verify_works_the_statuses_out_again(project):
    signed_off(project)
    ran = checked(project, months(2.5, 0.3))
    fields = ran.result
    fields["periods"][1]["status"] = "holds"
    (ran.folder / "result.json").write_text(json.dumps(fields | {"digest": digests.of_result(fields)}))
    assert "periods[1].status is 'holds', which does not follow" in project.run("verify", "checked").err
    checked(project, months(2.5, 0.3), out="other")
    project.data(service=months(2.5, 2.5))
    assert project.run("verify", "other", "--recompute", "signoff.toml").status == 1


def with_old_and_sex(frame, seed):
    rng = np.random.default_rng(seed)
    old = frame["score"] + rng.normal(0, 0.18, len(frame))
    return frame.with_columns(old=old, sex=pl.Series(rng.choice(["f", "m"], len(frame))))


def test_gates_that_compare_are_checked_too(project):
    written = ["cost<=0 against baseline", "miss_rate<=0.2 between sex", "f1>=0.7", "roc_auc>=0.85"]
    config = {"model": {"name": "m", "version": "1"}, "data": {"groups": ["sex"]}, "gate": written}
    config["baseline"] = {"score": "old"}
    splits = {
        name: with_old_and_sex(rows(at, 2000, digits=9), at) for at, name in enumerate(("validation", "test"))
    }
    signoff.evaluate(splits, config).write("out", pdf=False)
    service = with_old_and_sex(months(2.5, 2.5), 3)
    worse = pl.col("score") * pl.when((pl.col("day").dt.month() == 2) & (pl.col("sex") == "m")).then(
        0.3
    ).otherwise(1)
    found = signoff.check(service.with_columns(score=worse), config, policy="out", time="day")
    assert [[gate.status for gate in period.gates][:3] for period in found.periods] == [
        ["holds"] * 3,
        ["breached"] * 3,
    ]
    assert found.periods[0].gates[3].status == "holds"
    found.write("checked", pdf=False)
    assert project.run("verify", "checked").status == 0
    without = signoff.check(service.drop("old"), config, policy="out", time="day")
    assert ([each.code for each in without.warnings], len(without.periods[0].gates)) == (["no-baseline"], 3)


def test_a_policy_that_passed_on_a_drawn_sample_is_checked_on_plain_rows(project):
    config = {
        "model": {"name": "m", "version": "1"},
        "data": {"id": "id"},
        "gate": ["recall>=0.7"],
        "sample": {"budget": 400},
    }
    truth = with_ids(rows(2, 5000, digits=9), 1000)
    data = {"validation": with_ids(rows(1, digits=9)), "pool": truth, "labels": truth}
    signoff.evaluate(data, config, sample=signoff.sample(data, config)).write("out", pdf=False)
    found = signoff.check(with_ids(months(2.5, 0.3), 10_000), config, policy="out", time="day")
    assert [period.status for period in found.periods] == ["holds", "breached"]
    assert "recall" in found._repr_html_()


def printed(ran):
    return " ".join(ran.out.split())


def test_the_gate_that_gives_a_status_gets_a_column(project):
    easy = gate("precision", "min", 0.3) + gate("flag_rate", "max", 0.6) + gate("specificity", "min", 0.5)
    signed_off(project, BASE + easy + RECALL)
    ran = checked(project, months(2.5, 1.05, 2.5))
    assert statuses(ran) == ["holds", "open", "holds"]
    recall = ran.result["periods"][1]["gates"][3]["estimate"]["value"]
    assert f"○ {recall:.1%} ○ Open" in printed(ran)
    assert "The status also counts flag rate ≤ 60% and specificity ≥ 50%." in printed(ran)
    assert f"○\xa0{recall:.1%}" in ran.html.partition('<div id="basis"')[0]


@pytest.fixture
def compared(project):
    project.data(**{name: with_old_and_sex(rows(at, 2000, digits=9), at) for at, name in enumerate(SPLITS)})
    against = '[baseline]\nscore = "old"\n' + gate("cost", "max", 0) + 'against = "baseline"\n'
    assert project.report(TWO_FILES + COSTS + RECALL + PRECISION + against).status == 0
    project.run("archive", "out")
    return project


def test_gates_that_were_not_checked_are_not_said_to_hold(compared):
    ran = checked(compared, months(2.5), "--time", "day")
    compared.run("archive", "checked")
    for text in (printed(ran), printed(compared.run("history"))):
        assert "Every limit that was checked holds" in text and "were not checked" in text
        assert "Within its limits" not in text


def test_a_gap_in_the_baselines_scores_is_given_as_the_reason(compared):
    service = with_old_and_sex(months(2.5), 3).with_columns(old=pl.when(pl.int_range(1500) > 9).then("old"))
    ran = checked(compared, service, "--time", "day")
    assert statuses(ran) == ["open"] and "there are no cases" not in ran.out + ran.html
    assert "Next Give the baseline’s score in every labelled row" in printed(ran)


@pytest.mark.parametrize("gap", [pl.int_range(1500) < 10, pl.lit(True)], ids=["some rows", "a whole month"])
@pytest.mark.parametrize("has_labels", [True, False])
def test_a_gap_in_the_baselines_scores_hides_no_breach_of_another_gate(compared, gap, has_labels):
    first = with_old_and_sex(month(1), 3).with_columns(old=pl.when(~gap).then("old"))
    second = with_old_and_sex(month(2, 0.3), 4).with_columns(old=pl.when(~gap).then("old"))
    ran = checked(compared, pl.concat([unlabelled(first, not has_labels), second]), "--time", "day")
    assert (ran.status, statuses(ran)) == (1, ["open" if has_labels else "unlabelled", "breached"])
    assert [period["rows"] for period in ran.result["periods"]] == [1500, 1500]
    assert compared.run("verify", "checked").status == 0


def test_a_whole_log_after_a_weighted_sign_off_needs_no_other_configuration(project):
    project.data(**{name: rows(at).with_columns(w=5 - 4 * pl.col("label")) for at, name in enumerate(SPLITS)})
    project.report(TWO_FILES + 'weight = "w"\ndrawn_by = "label"\n' + BASE + RECALL)
    options = ("--time", "day", "--policy", "out")
    assert "looks-sampled" in checked(project, months(2.5), *options).warnings
    project.configure(TWO_FILES + "weight = false\n" + BASE + RECALL)
    assert statuses(checked(project, months(2.5), *options)) == ["holds"]


def test_a_breach_that_is_over_is_told_from_the_gate_that_is_open(project):
    signed_off(project, BASE + RECALL + gate("specificity", "min", 0.8))
    lenient = month(2).with_columns(score=pl.col("score") + 0.095)
    ran = checked(project, pl.concat([month(1).with_columns(score=pl.col("score") - 0.25), lenient]))
    assert statuses(ran) == ["breached", "open"]
    assert "What was last breached holds again, but another gate is open." in printed(ran)


def test_a_fault_in_a_nested_label_is_not_taken_for_a_missing_column(project):
    signed_off(project)
    lines = [{"score": 0.7, "truth": {"class": label}} for label in (1, 0, {"sure": False})]
    (project.path / "may.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    project.configure(TWO_FILES + 'label = "truth.class"\n' + COSTS + fixed(0.5) + RECALL)
    ran = project.run("check", "may.jsonl", "--period", "May", "--no-pdf")
    assert ran.status == 2 and "may.jsonl, line 3" in ran.err

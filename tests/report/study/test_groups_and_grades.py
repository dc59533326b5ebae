"""Combinations, bands, ratios and calibration, from synthetic files to `verify`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.projects import ONE_FILE, TWO_FILES, fixed, gate, pdf_pages

import signoff
from signoff.inputs.config.schema import Config
from signoff.report.record.schema.record import Findings
from signoff.report.verify.bounds import BoundChecker
from signoff.report.verify.evidence import judged_samples, unbalanced

GROUPS = 'groups = ["sex", "site"]\n'
PROBABILITY = 'scale = "probability"\n'
CALIBRATED = gate("observed_to_expected", "min", 0.8) + "max = 1.25\n"


def people(seed, size=4000, times=1.0):
    """Return rows whose true chance is so many times their score."""
    rng = np.random.default_rng(seed)
    score = rng.beta(0.6, 2, size) / 2
    return pl.DataFrame(
        {
            "score": score,
            "label": (rng.random(size) < times * score).astype(int),
            "sex": rng.choice(["f", "m"], size),
            "site": rng.choice(["a", "b", "c"], size),
            "age": rng.integers(18, 90, size),
            "family": rng.integers(0, size // 3, size),
            "w": rng.choice([1.0, 2.5], size),
        }
    )


def report(project, frame, data, gates="", *options, **more):
    data += "" if "cluster" in data else "cluster = false\n"
    data += "" if "weight" in data else "weight = false\n"
    ran = project.data(scores=frame).report(ONE_FILE + data + fixed(0.1) + gates, *options, **more)
    if ran.status != 2:
        checked = project.run("verify", "--recompute", "signoff.toml", ran.folder)
        assert checked.status == 0, checked.out + checked.err
    return ran


def counted(ran):
    return {each["group"]: (each["estimate"]["k"], each["estimate"]["n"]) for each in ran.result["gates"]}


def recalls(frame, *keys):
    found = frame.filter(label=1).group_by(*keys).agg(k=(pl.col("score") >= 0.1).sum(), n=pl.len())
    return {" × ".join(row[:-2]): row[-2:] for row in found.rows()}


def test_each_combination_is_counted_as_a_group_by_would(project):
    frame = people(1)
    ran = report(project, frame, GROUPS, gate("recall", "min", 0.5) + 'by = ["sex", "site"]\n')
    assert (ran.status, counted(ran)) == (0, recalls(frame, "sex", "site"))


def test_values_that_hold_the_sign_between_values_stay_apart(project):
    frame = people(1, 400).with_columns(
        sex=pl.Series(["a × b", "a"] * 200), site=pl.Series(["c", "b × c"] * 200)
    )
    assert (
        len(counted(report(project, frame, GROUPS, gate("recall", "min", 0.5) + 'by = ["sex", "site"]\n')))
        == 2
    )


def test_a_number_on_an_edge_is_in_the_band_above_and_a_blank_in_its_own(project):
    frame = people(2).with_columns(age=pl.when(pl.col("age") != 30).then("age"))
    bands = pl.col("age").replace_strict(
        {
            age: "under 40" if age < 40 else "40 to under 65" if age < 65 else "65 and over"
            for age in range(90)
        }
    )
    ran = report(project, frame, "bands = { age = [40, 65] }\n", gate("recall", "min", 0.5) + 'by = "age"\n')
    assert counted(ran) == recalls(frame.with_columns(bands.fill_null("(missing)")), "age")


@pytest.mark.parametrize("picks", ['only = ["a", "b"]', 'except = "c"'])
def test_page_one_names_the_groups_that_a_gate_leaves_out(project, picks):
    frame = people(3).with_columns(label=pl.col("label") * (pl.col("site") != "c"))
    ran = report(project, frame, GROUPS, gate("recall", "min", 0.5) + f'by = "site"\n{picks}\n', pdf=True)
    told = f"leaves out {len(frame.filter(site='c')):,} cases, where site is “c”"
    assert (ran.status, set(counted(ran))) == (0, {"a", "b"})
    assert told in " ".join(ran.out.split())
    assert told.replace(" ", "") in pdf_pages(ran.folder / "report.pdf")[0].replace(" ", "")


def test_a_group_that_blocks_a_gate_gets_the_offer(project):
    frame = people(3).with_columns(label=pl.col("label") * (pl.col("site") != "c"))
    ran = report(project, frame, GROUPS, gate("recall", "min", 0.5) + 'by = "site"\n')
    assert ran.status == 3
    assert "with only or except" in " ".join(ran.out.split())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("", 'by = "site"\n'), ("", 'by = "site"\nexcept = ["c"]\n')),
        (("bands = { age = [40] }\n", 'by = "age"\n'), ("bands = { age = [50] }\n", 'by = "age"\n')),
    ],
)
def test_regrouping_after_a_look_is_exploratory_even_with_more_rows(project, before, after):
    for size, (data, scope) in ((2000, before), (4000, after)):
        text = (
            ONE_FILE + "cluster = false\n" + GROUPS + data + fixed(0.1) + gate("recall", "min", 0.8) + scope
        )
        ran = project.data(scores=people(4).head(size).drop("w")).report(text)
    assert ran.result["evidence"] == "exploratory"


@pytest.mark.parametrize(
    ("data", "gates", "cause"),
    [
        ("bands = { age = [65, 40] }\n", "", "rising order"),
        ("bands = { sex = [1] }\n", "", "is not a number"),
        (GROUPS, 'by = "site"\nonly = ["d"]\n', "Its values are 'a', 'b'"),
        (GROUPS, 'by = "sex"\nexcept = ["f", "m"]\n', "nothing to judge"),
        (GROUPS, 'by = ["sex", "site"]\nonly = ["a"]\n', "a single column"),
        (GROUPS, 'by = ["sex", "age"]\n', "'age' is not a group column"),
        (GROUPS, 'by = "sex"\nratio = true\n', "name their column in between"),
        ('groups = ["age", "family"]\n', 'by = ["age", "family"]\n', "more than 1,000 combinations"),
    ],
)
def test_a_slip_gets_a_short_error(project, data, gates, cause):
    ran = report(project, people(5, 2000), data, gate("recall", "min", 0.5) + gates)
    assert (ran.status, cause in ran.err, len(ran.err) < 300) == (2, True, True), ran.err
    assert not ran.folder.exists()


@pytest.mark.parametrize("design", ["", 'cluster = "family"\n'])
def test_a_ratio_is_the_lowest_rate_over_the_highest(project, design):
    frame = people(6)
    keys = 'between = ["sex", "site"]\nratio = true\n'
    ran = report(project, frame, GROUPS + design, gate("flag_rate", "min", 0.6) + keys)
    rates = frame.group_by("sex", "site").agg((pl.col("score") >= 0.1).mean())["score"]
    (found,) = (each["estimate"] for each in ran.result["gates"])
    assert (ran.status, found["value"]) == (0, pytest.approx(rates.min() / rates.max()))
    assert 0.6 < found["lower"] < found["value"] <= found["upper"] <= 1


@pytest.mark.parametrize(
    "design",
    [
        "",
        'cluster = "family"\nmax_cluster = 15\n',
        'weight = "w"\nmax_weight = 2.5\n',
        'weight = "w"\nmax_weight = 2.5\ncluster = "family"\nmissing = "drop"\n',
        'missing = "drop"\n',
        'missing = "random"\n',
    ],
)
def test_observed_over_expected_in_each_group(project, design):
    frame = people(7, 12000)
    if "missing" in design:
        place = pl.int_range(pl.len())
        frame = frame.with_columns(pl.when(place > 5).then("label"), pl.when(place % 3000 > 0).then("score"))
    ran = report(project, frame, GROUPS + PROBABILITY + design, CALIBRATED + 'by = "sex"\n')
    weight = pl.col("w") if "weight" in design else 1
    due = (
        frame.drop_nulls()
        .group_by("sex")
        .agg((pl.col("label") * weight).sum() / (pl.col("score") * weight).sum())
    )
    assert ran.status == 0, ran.out
    assert {each["group"]: each["estimate"]["value"] for each in ran.result["gates"]} == pytest.approx(
        dict(due.rows())
    )
    assert "miscalibrated" not in ran.warnings


def test_a_grid_does_not_flatter_observed_over_expected(project):
    frame = people(8, 20000, times=0.75)
    ran = report(project, frame, PROBABILITY + "resolution = 0.1\n", gate("observed_to_expected", "min", 0.8))
    (found,) = (each["estimate"] for each in ran.result["gates"])
    assert found["lower"] < 0.75 < 0.8 < found["value"]
    assert ran.status == 3


def test_the_new_gates_steer_the_choice_and_are_checked_in_service(project):
    gates = gate("recall", "min", 0.5) + 'by = "site"\nexcept = ["c"]\n' + CALIBRATED + 'by = "age"\n'
    gates += gate("flag_rate", "min", 0.7) + 'between = ["sex", "age"]\nratio = true\n'
    data = GROUPS + PROBABILITY + "bands = { age = [50] }\n"
    frames = [people(seed, 8000, times).drop("w", "family") for seed, times in ((9, 1), (10, 1), (11, 2))]
    project.data(validation=frames[0], test=frames[1], later=frames[2]).configure(TWO_FILES + data + gates)
    assert project.report().status == 0
    ran = project.run(
        "check",
        "later.csv",
        "--no-pdf",
        "--out",
        "checked",
        "--policy",
        "out/policy.json",
        "--period",
        "2027-05",
    )
    assert (ran.status, "bserved over expected" in ran.out) == (1, True), ran.out + ran.err
    assert project.run("verify", "checked").status == 0


def test_one_file_can_show_calibration_as_no_threshold_moves_it(project):
    text = ONE_FILE + PROBABILITY + CALIBRATED
    ran = project.data(scores=people(12).select("score", "label")).report(text)
    assert ran.status == 0, ran.err
    assert ran.result["counts"]["rows"] == 4000


def test_a_slope_is_warned_of_although_the_average_is_right(project):
    rng = np.random.default_rng(13)
    odds = rng.normal(size=5000)
    frame = pl.DataFrame(
        {"score": stats.logistic.cdf(odds), "label": 1 * (rng.logistic(size=5000) < 1.6 * odds)}
    )
    ran = report(project, frame, PROBABILITY)
    assert "calibration slope is 1." in ran.warnings["miscalibrated"]
    assert ran.result["calibration"]["observed_to_expected"]["value"] == pytest.approx(1, abs=0.03)


def test_a_few_cases_that_are_far_off_could_be_chance(project):
    frame = pl.DataFrame({"score": [0.05, 0.15] * 20, "label": [1, 1] * 3 + [0] * 34})
    ran = report(project, frame, PROBABILITY)
    assert (
        ran.result["calibration"]["observed_to_expected"]["value"],
        ran.warnings.get("miscalibrated"),
    ) == (1.5, None)


def test_grades_have_exact_bounds_and_raise_no_alarm_as_groups(project):
    frame = people(14, 30000)
    gates = gate("observed_to_expected", "max", 1.5) + 'by = "score"\n'
    ran = report(project, frame, PROBABILITY + "bands = { score = [0.05, 0.2] }\n", gates)
    assert (ran.status, "group-missed" in ran.warnings, ran.result["grades"]["order"]) == (
        0,
        False,
        "in-order",
    )
    for grade, (start, end) in zip(
        ran.result["grades"]["grades"], [(0, 0.05), (0.05, 0.2), (0.2, 1)], strict=True
    ):
        own = frame.filter(pl.col("score").is_between(start, end, "left"))
        due = stats.binomtest(own["label"].sum(), len(own)).proportion_ci(0.9)
        assert [grade["rate"]["lower"], grade["rate"]["upper"], grade["mean_probability"]] == pytest.approx(
            [*due, own["score"].mean()]
        )


@pytest.mark.parametrize(("middle", "order"), [(20, "in-order"), (9, "within-chance"), (60, "out-of-order")])
def test_whether_the_grades_are_in_order(project, middle, order):
    counts = [(1, 10), (2, middle), (3, 30)]
    frame = pl.DataFrame(
        [(grade / 20, label, n) for grade, bad in counts for label, n in ((1, bad), (0, 100 - bad))],
        ["score", "label", "n"],
        orient="row",
    )
    ran = report(project, frame, 'count = "n"\nbands = { score = [0.1, 0.15] }\n')
    assert (ran.result["grades"]["order"], ran.result["groups"]) == (order, {})


def test_likelihood_ratios_and_net_benefit_of_a_published_table(project):
    """Vickers and Elkin 2006 give 65 true and 225 false positives among 902 men, and 0.0443 at 10%."""
    frame = pl.DataFrame({"score": [0.5, 0.5, 0.01, 0.01], "label": [1, 0, 1, 0], "n": [65, 225, 22, 590]})
    found = report(project, frame, 'count = "n"\n' + PROBABILITY).result["usefulness"]
    assert found["net_benefit"] == pytest.approx(0.0443, abs=5e-5)
    assert [found["positive_ratio"], found["negative_ratio"]] == pytest.approx(
        [65 / 87 / (225 / 815), 22 / 87 / (590 / 815)]
    )


def test_gini_and_ks(project):
    frame = people(15).with_columns(pl.col("score").round(2))
    found = report(project, frame, "").result["ranking"]
    scores = [frame.filter(label=label)["score"] for label in (1, 0)]
    assert found["ks"] == pytest.approx(stats.ks_2samp(*scores).statistic)
    assert found["gini"] == pytest.approx(
        2 * stats.mannwhitneyu(*scores).statistic / len(scores[0]) / len(scores[1]) - 1
    )


def test_a_plan_for_specificity_counts_negatives():
    found = signoff.plan(min_specificity=0.9, prevalence=0.5, one_file=True)
    assert (found.rows, found.requests) == (29, 58)  # 0.9**29 is the first power under 0.05
    assert "29 negatives with no false positives" in str(found)


def test_a_draw_judges_combinations_and_leaves_out_what_it_should(project):
    gates = gate("specificity", "min", 0.3) + 'by = "site"\nexcept = ["c"]\n'
    gates += gate("flag_rate", "min", 0.7) + 'between = ["sex", "age"]\nratio = true\n'
    pool = people(17, 6000).drop("w", "family").with_row_index("id")
    validation = people(16, 1500).drop("w", "family").with_row_index("id", 10_000)
    data = '[data]\nvalidation = "validation.csv"\nid = "id"\nbands = { age = [50] }\n' + GROUPS
    text = data + '[sample]\npool = "pool.csv"\nlabels = "labels.csv"\nbudget = 600\n' + fixed(0.1) + gates
    project.data(validation=validation, pool=pool.drop("label")).configure(text.replace('"c"', '"d"'))
    assert (project.run("sample").status, list(project.path.glob("to-label*"))) == (2, [])
    project.configure(text)
    assert project.run("sample").status == 0
    ran = project.data(labels=pool.select("id", "label")).report()
    assert (ran.status, set(counted(ran))) == (0, {"a", "b", None}), ran.out + ran.err
    assert project.run("verify", "out").status == 0


@pytest.mark.parametrize("part", ["bound", "whole", "group"])
def test_verify_finds_a_forged_calibration(project, part):
    record = report(project, people(18), GROUPS + PROBABILITY, CALIBRATED + 'by = "sex"\n').result
    if part == "bound":
        record["gates"][0]["estimate"]["lower"] += 0.01
    else:
        (record if part == "whole" else record["groups"]["sex"]["f"])["expected"]["pools"][-1][2] *= 1.5
    found = Findings.model_validate(record)
    samples, settings = judged_samples(found), Config.model_validate(found.settings)
    if part == "bound":
        checker = BoundChecker(settings=settings, samples=samples, assumptions=())
        assert "its method allows" in next(checker.of_gate("gate", found.gates[0]))
    else:
        assert "groups.sex does not add up to what is expected" in unbalanced(samples)


def test_thresholds_for_each_band_are_chosen_for_the_groups_that_a_gate_covers(project):
    gates = gate("recall", "min", 0.5) + 'by = "site"\nexcept = ["c"]\n' + CALIBRATED
    data = GROUPS + PROBABILITY + '[policy]\nby = "age"\n'
    band = pl.when(pl.col("age") < 50).then(pl.lit("under 50")).otherwise(pl.lit("50 and over"))
    validation, test = (people(seed, 6000).drop("w", "family").with_columns(age=band) for seed in (19, 20))
    ran = project.data(validation=validation, test=test).report(TWO_FILES + data + gates)
    assert ran.status == 0, ran.out + ran.err
    assert set(ran.result["policy"]["groups"]) == {"under 50", "50 and over"}
    assert project.run("verify", "out").status == 0


def test_rows_with_an_action_and_no_score_are_in_no_grade(project):
    has_score = pl.int_range(pl.len()) >= 100
    frame = people(21).with_columns(
        pl.when(has_score).then("score"), rule=pl.when(~has_score).then(pl.lit("flag"))
    )
    ran = report(project, frame, PROBABILITY + 'action = "rule"\ncluster = "family"\n')
    assert sum(grade["rate"]["n"] for grade in ran.result["grades"]["grades"]) == 3900

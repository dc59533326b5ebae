"""Each row of the manual's table on trying again, and the error level of a later try."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from support.projects import ONE_FILE, ROOT, TWO_FILES, fixed, gate, rows, with_ids

import signoff
from signoff.report.ledger.rules import RULES

FIRST = with_ids(rows(1, 300, digits=9))  # its recall is above 87%, but not by enough
MORE = with_ids(rows(2, 3000, gap=3.5, digits=9), 300)
MISSED = (pl.col("label") == 1) & (pl.col("score") < 0.5)


@pytest.fixture
def judge(tmp_path):
    def run(frame, limit=0.87, version="1", threshold=0.5, more=(), draft=False, **data):
        config = {
            "model": {"name": "m", "version": version},
            "data": {"id": "id", **data},
            "gate": [{"measure": "recall", "min": limit}] if limit else [],
            **({"policy": {"threshold": threshold}} if threshold else {}),
            **dict(more),
        }
        return signoff.evaluate(frame, config, draft=draft, ledger=tmp_path / "ledger.jsonl")

    return run


def rescored(seed, frame=FIRST, gap=5):
    noise = np.random.default_rng(seed).normal(size=len(frame))
    return frame.with_columns(score=(pl.col("label") - 0.5) * gap + noise + 0.5)


def delta(result):
    return result.measures["recall"].delta


def test_the_manual_lists_the_rules_in_their_order():
    table = (ROOT / "docs/report.md").read_text("utf-8").partition("### Trying again")[2]
    places = [table.index(f"`{rule.code}`") for rule in RULES]
    assert places == sorted(places)


def test_each_try_that_does_not_pass_makes_the_next_stricter_and_a_repeat_does_not(judge):
    sets = [with_ids(rows(seed, 300, digits=9), 1000 * seed) for seed in range(4)]
    found = [judge(frame, 0.99) for frame in sets]
    for result, level in zip(found, [0.05, 0.05 / 4, 0.05 / 12, 0.05 / 24], strict=True):
        recall = result.measures["recall"]
        assert recall.lower == pytest.approx(beta.ppf(level, recall.k, recall.n - recall.k + 1))
    assert "try 3" in str(found[2]) and "99.58%" in str(found[2])
    assert judge(sets[1], 0.99).digest == found[1].digest


def test_a_pass_spends_nothing_and_a_stricter_gate_needs_no_reason(judge):
    found = [judge(MORE, limit) for limit in (0.8, 0.85)]
    assert [(each.verdict, delta(each)) for each in found] == [("pass", 0.05)] * 2


@pytest.mark.parametrize(
    ("frame", "change", "code"),
    [
        (FIRST, {"limit": 0.7}, "gate-eased"),
        (FIRST, {"limit": None}, "gate-eased"),
        (FIRST, {"more": {"bounds": {"confidence": 0.6}}}, "settings-changed"),
        (pl.concat([FIRST.filter(~MISSED), MORE]), {}, "rows-removed"),
        (FIRST.with_columns(label=pl.when(MISSED).then(0).otherwise("label")), {}, "rows-changed"),
        (FIRST, {"threshold": 0.2, "benchmark": True}, "judged-another-policy"),
        (rescored(1), {"version": "2"}, "another-version"),
    ],
)
def test_what_no_stricter_level_covers_is_exploratory(judge, frame, change, code):
    judge(FIRST)
    result = judge(frame, **change)
    assert (result.evidence, result.basis.history.reuse) == ("exploratory", code)


def test_a_reason_stands_stays_printed_and_is_not_renewed_by_a_number(judge):
    judge(FIRST)
    excused = judge(FIRST, 0.7, reuse_reason="The committee agreed.")
    assert (excused.verdict, delta(excused)) == ("pass", 0.0125)
    later = judge(rescored(1), 0.7, "2", benchmark=True)
    assert (later.verdict, "The committee agreed." in str(later)) == ("pass", True)
    assert {each.measures["recall"].standing for each in (excused, later)} == {"approximate"}
    for limit, reason in ((0.6, "The committee agreed (2)"), (0.5, "the committee agreed v3")):
        assert judge(FIRST, limit, reuse_reason=reason).evidence == "exploratory"


def test_rows_may_be_added_after_a_label_was_corrected(judge):
    judge(FIRST)
    wrong = FIRST.filter(MISSED)["id"][0]
    corrected = FIRST.with_columns(label=pl.when(pl.col("id") == wrong).then(0).otherwise("label"))
    judge(corrected, reuse_reason="One label was wrong.")
    assert judge(pl.concat([corrected, MORE.filter(~MISSED)])).verdict == "pass"


def test_seeds_that_were_seen_before_the_benchmark_was_declared_count(judge):
    judge(FIRST, 0.7)
    assert [judge(rescored(seed), 0.7, str(seed)).evidence for seed in (2, 3)] == ["exploratory"] * 2
    result = judge(rescored(3), 0.7, "3", benchmark=True)
    assert (result.evidence, delta(result)) == ("benchmark", 0.0125)


def test_a_benchmark_may_move_forward_in_time_but_not_back(judge):
    dated = MORE.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) // 100))
    found = [
        judge(rescored(at, dated[start : start + 2000]), 0.8, str(at), benchmark=True, time="day").evidence
        for at, start in enumerate((300, 900, 0))
    ]
    assert found == ["prespecified", "benchmark", "exploratory"]


def test_a_policy_that_moves_with_the_level_and_the_size_is_not_another(judge):
    validation = with_ids(rows(3, 2000, digits=9), 10**5)
    weak, more = with_ids(rows(4, 300, gap=1.5, digits=9)), with_ids(rows(5, 3000, digits=9), 300)
    first = judge({"validation": validation, "test": weak}, 0.85, threshold=None)
    topped_up = {"validation": validation, "test": pl.concat([weak, more])}
    second = judge(topped_up, 0.85, threshold=None)
    assert first.verdict != "pass" and first.policy != second.policy
    assert (second.evidence, delta(second)) == ("held-out", 0.0125)
    assert judge(topped_up, 0.85, threshold=None).digest == second.digest
    dearer = judge(topped_up, 0.85, threshold=None, more={"costs": {"false_negative": 40}})
    assert dearer.basis.history.reuse == "judged-another-policy"


def test_planned_looks_share_the_level_and_the_next_is_stricter(judge):
    sizes, plan = (0, 10, 20), {"bounds": {"looks": 2}}
    found = [judge(pl.concat([FIRST, MORE[:size]]), 0.89, more=plan) for size in sizes]
    assert list(map(delta, found)) == pytest.approx([0.025, 0.025, 0.05 / 12])


def test_targets_share_one_level(tmp_path):
    frame = FIRST.with_columns(other=rescored(1)["score"], truth="label")
    targets = [
        {"name": "a", "score": "score", "label": "label"},
        {"name": "b", "score": "other", "label": "truth"},
    ]
    config = {"target": targets, "policy": {"threshold": 0.5}, "data": {"id": "id"}}
    for limit in (0.87, 0.88):
        gates = {"gate": [{"measure": "recall", "min": limit}]}
        result = signoff.evaluate(frame, config | gates, ledger=tmp_path / "ledger")
    assert [(each.evidence, delta(each)) for each in result.targets.values()] == [
        ("prespecified", 0.0125)
    ] * 2


def test_a_later_draw_is_planned_and_judged_at_its_level(tmp_path):
    config = {"data": {"id": "id"}, "gate": [{"measure": "recall", "min": 0.8}]}
    ledger = tmp_path / "ledger"
    signoff.evaluate(with_ids(rows(9, 40), 10**6), config | {"policy": {"threshold": 0.9}}, ledger=ledger)
    given = {"validation": with_ids(rows(3, 2000, digits=9), 10**5), "pool": MORE.drop("label")}
    draw = signoff.sample(given, config, ledger=ledger)
    labels = MORE.filter(pl.col("id").is_in(draw.ids)).select("id", "label")
    result = signoff.evaluate(given | {"labels": labels}, config, sample=draw, ledger=ledger)
    assert (draw.design.stricter, result.evidence, delta(result)) == (4, "held-out", 0.0125)


@pytest.mark.parametrize("data", [TWO_FILES, ONE_FILE], ids=["held out", "certified"])
def test_a_later_try_never_says_the_usual_confidence_of_a_bound_and_verifies(project, data):
    project.data(scores=rows(7, 200)).report(ONE_FILE + fixed(0.9) + gate("recall", "min", 0.8))
    project.data(scores=rows(1, 2000), validation=rows(2, 2000), test=rows(3, 2000))
    ran = project.report(data + gate("recall", "min", 0.8))
    assert (ran.status, "try 2" in ran.out, "98.75%" in ran.html) == (0, True, True)
    assert [words for words in ("95% confidence", "sided 95%", "95% interval") if words in ran.html] == []
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


@pytest.mark.parametrize("folder", ["format-1/reused", "format-2/reused"])
def test_lines_of_earlier_releases_count_as_tries(tmp_path, folder):
    ledger = shutil.copy(ROOT / "tests/stored" / folder / "signoff-ledger.jsonl", tmp_path)
    lines = [json.loads(line) for line in (tmp_path / "signoff-ledger.jsonl").read_text().splitlines()]
    config = {
        "model": {"name": "reused", "version": "1"},
        "policy": {"threshold": 0.5},
        "gate": [{"measure": "recall", "min": 0.8}],
    }
    history = signoff.evaluate(MORE, config, ledger=ledger).basis.history
    assert history.not_passed == sum(line.get("verdict") != "pass" for line in lines) > 0


def test_a_report_from_a_data_file_keeps_a_ledger_only_with_gates(project):
    def status(*options):
        return project.run("report", "scores.csv", "--no-pdf", *options).status

    project.data(scores=rows(1))
    assert (status(), (project.path / "signoff-ledger.jsonl").exists()) == (0, False)
    assert [status("--gate", f"recall>={limit}") for limit in (0.999, 0.7)] == [3, 3]


def test_git_is_told_how_to_merge_the_ledger_and_to_leave_the_index(project):
    (project.data(scores=rows(1)).path / ".gitattributes").write_text("*.csv -text")
    options = ("--false-positive", 1, "--false-negative", 4, "--gate", "recall>=0.7", "--benchmark")
    assert [project.run("init", "scores.csv", *options, "--out", name).status for name in "ab"] == [0, 0]
    assert (project.path / ".gitattributes").read_text() == "*.csv -text\nsignoff-ledger.jsonl merge=union\n"
    assert "benchmark = true" in (project.path / "a").read_text()
    project.report(ONE_FILE)
    assert project.run("archive", "out").status == project.run("verify", "archive").status == 0
    assert "/index.html" in (project.path / "archive/.gitignore").read_text().splitlines()


def test_a_reason_that_is_only_a_number_excuses_once(judge):
    judge(FIRST)
    assert judge(FIRST, 0.6, reuse_reason="#4521").evidence == "prespecified"
    assert judge(FIRST, 0.6, threshold=0.4, reuse_reason="#4522").evidence == "exploratory"


def test_a_group_whose_name_looks_like_a_limit_does_not_hide_a_stricter_gate(judge):
    frame = MORE.with_columns(g=pl.lit("BMI>=30 obese"))
    for limit in (0.6, 0.7):
        gates = [{"measure": "recall", "min": limit, "by": "g", "only": ["BMI>=30 obese"]}]
        assert judge(frame, more={"gate": gates}, groups=["g"]).evidence == "prespecified"

"""Several targets judged as one. All rows are synthetic."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from support.projects import pdf_pages
from support.records import forge, setting

import signoff

NAMES = ("a", "b", "c")
TARGETS = [{"name": name, "score": f"p_{name}", "label": name} for name in NAMES]
TOML = "".join(f'[[target]]\nname = "{name}"\nscore = "p_{name}"\nlabel = "{name}"\n' for name in NAMES)
FIXED = '[data]\nfile = "rows.csv"\n[policy]\nthreshold = 2\n' + TOML


def gates(joint, own=0.04):
    each = '[[gate]]\nmeasure = "false_positive_rate"\nmax = {}\n'
    return (each.format(own) if own else "") + (each.format(joint) + "joint = true\n" if joint else "")


def messages(seed, size=4000, shift=0.0):
    """Return rows on which each target flags about 2.3% of the negatives, with many ties."""
    rng = np.random.default_rng(seed)
    columns = {
        "w": rng.choice([1.0, 3.0], size),
        "chat": rng.integers(0, 1500, size),
        "site": rng.choice(["x", "y"], size),
    }
    for name in NAMES:
        label = rng.random(size) < 0.06
        columns |= {
            name: label.astype(int),
            f"p_{name}": (rng.normal(size=size) + 4 * label + shift).round(3),
        }
    return pl.DataFrame(columns)


def as_one(frame, thresholds=(2, 2, 2)):
    flagged = pl.any_horizontal(pl.col(f"p_{name}") >= at for name, at in zip(NAMES, thresholds, strict=True))
    lacking = pl.any_horizontal(pl.col(f"p_{name}").is_null() for name in NAMES)
    label = pl.when(pl.all_horizontal(pl.col(NAMES).is_not_null())).then(pl.max_horizontal(NAMES))
    return frame.with_columns(score=pl.when(~lacking).then(flagged.cast(float)), label=label)


@pytest.mark.parametrize(
    "data", [{}, {"weight": "w", "max_weight": 3}, {"cluster": "chat"}, {"missing": "drop"}, {"count": "w"}]
)
def test_the_joint_measures_are_those_of_one_model_that_flags_the_union(data):
    frame, gate = messages(1), {"measure": "recall", "min": 0.5, "by": "site"}
    if "missing" in data:
        at = pl.int_range(len(frame))
        frame = frame.with_columns(a=pl.when(at % 41 > 0).then("a"), p_b=pl.when(at % 53 > 0).then("p_b"))
    shared = {"data": {"groups": ["site"], "weight": False} | data}
    several = signoff.evaluate(
        frame, shared | {"target": TARGETS, "policy": {"threshold": 2}, "gate": [gate | {"joint": True}]}
    )
    one = signoff.evaluate(as_one(frame), shared | {"policy": {"threshold": 1}, "gate": [gate]})
    assert several.joint.measures == one.measures
    assert [each.estimate for each in several.joint.gates] == [each.estimate for each in one.gates]
    assert several.verdict == one.verdict == "pass"


def test_chosen_thresholds_are_judged_together_on_the_test_rows_alone():
    test, config = messages(3), {"target": TARGETS, "gate": [{"measure": "fpr", "max": 0.1, "joint": True}]}
    result = signoff.evaluate({"validation": messages(2), "test": test}, config)
    harmless = as_one(test, [each.policy.threshold for each in result.targets.values()]).filter(label=0)
    k, n, found = int(harmless["score"].sum()), len(harmless), result.joint.gates[0]
    assert (found.estimate.k, found.estimate.n, found.result) == (k, n, "pass")
    assert found.bound == pytest.approx(beta.ppf(0.95, k + 1, n - k))


STRICT = {
    "target": TARGETS,
    "costs": {"false_negative": 30},
    "gate": ["recall>=0.7", {"measure": "fpr", "max": 0.03, "joint": True}],
}


def test_targets_share_a_joint_limit_that_their_own_thresholds_would_break(tmp_path):
    rows = {"validation": messages(5), "test": messages(6)}
    alone = signoff.evaluate(rows, STRICT | {"gate": ["recall>=0.7"]})
    assert alone.joint.measures["false_positive_rate"].lower > 0.03
    result = signoff.evaluate(rows, STRICT)
    assert result.verdict == "pass"
    (share,) = result.targets["a"].choice.shares
    for name, part in result.targets.items():
        harmless = rows["validation"].filter(pl.col(name) == 0)
        assert (harmless[f"p_{name}"] >= part.policy.threshold).mean() <= share.value < 0.03
    result.write(tmp_path / "out", pdf=False)
    assert "So that the targets can pass together" in (tmp_path / "out" / "report.html").read_text()


def test_a_share_rests_on_the_validation_rows_alone_and_spares_a_stated_threshold():
    config = STRICT | {"target": [TARGETS[0] | {"policy": {"threshold": 2.8}}, *TARGETS[1:]]}
    small, large = (
        signoff.evaluate({"validation": messages(5), "test": messages(6, size)}, config).targets
        for size in (1500, 9000)
    )
    assert small["b"].choice.shares == large["b"].choice.shares != ()
    assert (small["a"].policy.threshold, small["a"].choice.shares) == (2.8, ())


def test_a_joint_gate_with_room_leaves_the_thresholds_alone():
    rows, easy = (
        {"validation": messages(5), "test": messages(6)},
        {"measure": "fpr", "max": 0.5, "joint": True},
    )
    gated, free = (signoff.evaluate(rows, STRICT | {"gate": gate}).targets for gate in ([easy], []))
    assert [gated[name].policy for name in NAMES] == [free[name].policy for name in NAMES]


def test_a_draw_keeps_the_shares_and_names_a_joint_gate_that_stated_thresholds_break():
    truth, validation = messages(7, 20_000).with_row_index("id", 10_000), messages(5).with_row_index("id")
    data = {"pool": truth.drop(NAMES), "validation": validation}
    config = STRICT | {"data": {"id": "id"}, "sample": {"budget": 5000}}
    draw = signoff.sample(data, config)
    labels = truth.filter(pl.col("id").is_in(draw.ids)).select("id", *NAMES)
    assert signoff.evaluate(data | {"labels": labels}, config, sample=draw).verdict == "pass"
    hopeless = signoff.sample(data, config | {"policy": {"threshold": 1.5}})
    assert "of all targets together, FPR is" in dict(hopeless.lines())["Warning"]


def test_rows_that_chose_the_thresholds_give_no_joint_guarantee():
    result = signoff.evaluate(messages(4), {"target": TARGETS})
    assert not any(each.holds for each in result.joint.measures.values())


def test_each_target_keeps_its_own_classes_and_band():
    frame = pl.DataFrame(
        {
            "p_a": [0.9, 0.1, 0.1, 0.5, 0.9],
            "a": ["bad", "ok", "ok", "ok", "skip"],
            "p_b": [0.1, 0.9, 0.1, 0.1, 0.1],
            "b": [0, 0, 1, 0, 0],
        }
    )
    banded = {"positive": "bad", "costs": {"abstain": 1}, "policy": {"threshold": 0.8, "abstain_from": 0.4}}
    config = {
        "data": {"ignore": ["skip"]},
        "policy": {"threshold": 0.5},
        "target": [TARGETS[0] | banded, TARGETS[1]],
    }
    assert signoff.evaluate(frame, config).joint.samples.whole.cells == (1, 1, 0, 1, 1, 0)


def test_a_failed_joint_gate_decides_the_verdict_the_ledger_and_the_policy(project):
    ran = project.data(rows=messages(5)).report(FIXED + gates(0.04), pdf=True)
    assert (ran.status, {each["verdict"] for each in ran.result["targets"].values()}) == (1, {"pass"})
    assert "A joint gate has failed" in ran.out
    assert "all targets together" in pdf_pages(ran.folder / "report.pdf")[0].lower()
    (ledger,) = project.path.glob("*ledger*")
    assert json.loads(ledger.read_text())["verdict"] == "fail"
    with pytest.raises(signoff.StoredError, match="'fail'"):
        signoff.load_policy(ran.folder)
    assert signoff.load(ran.folder).verdict == "fail"
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0
    for eased in (gates(0.2), gates(None)):
        assert project.report(FIXED + eased, out="eased").result["evidence"] == "exploratory"


def test_a_later_try_judges_the_joint_gate_at_its_stricter_level(project):
    assert project.data(rows=messages(6, shift=1)).report(FIXED + gates(0.1, own=None)).status == 1
    ran = project.data(rows=messages(7)).report()
    assert (ran.status, ran.result["joint"]["gates"][0]["estimate"]["delta"]) == (0, pytest.approx(0.0125))
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


@pytest.mark.parametrize(
    "edit",
    [
        setting("joint", None),
        setting("joint.gates", []),
        setting("joint.gates.0.result", "pass"),
        setting("joint.verdict", "pass"),
        setting("joint.measures.recall.lower", 0.9999),
        setting("joint.samples.whole.cells.1", 0),
    ],
)
def test_verify_finds_an_edited_joint_claim(project, edit):
    forge(project.data(rows=messages(5)).report(FIXED + gates(0.04)).folder, edit)
    ran = project.run("verify", "out")
    assert ran.status == 1 and "joint" in ran.err


def test_a_check_is_breached_by_the_joint_gate_alone(project):
    assert project.data(rows=messages(8)).report(FIXED + gates(0.09, own=0.08)).status == 0
    assert project.run("archive", "out").status == 0
    months = [
        messages(9 + at, shift=shift).with_columns(day=pl.date(2027, at + 1, 5))
        for at, shift in enumerate((0, 0.35))
    ]
    project.data(service=pl.concat(months))
    ran = project.run(
        "check", "service.csv", "--time", "day", "--out", "checked", "--no-pdf", folder="checked"
    )
    statuses = {
        name: [each["status"] for each in own["periods"]] for name, own in ran.result["targets"].items()
    }
    assert statuses == dict.fromkeys(NAMES, ["holds"] * 2) | {"(any target)": ["holds", "breached"]}
    assert ran.status == 1 and "Together the targets are past a limit" in ran.out
    assert project.run("verify", "checked", "--recompute", "signoff.toml").status == 0
    assert project.run("archive", "checked").status == 0
    assert project.run("history").status != 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "beside several"),
        ({"target": TARGETS, "data": {"task": "selective"}}, 'only to task = "binary"'),
    ],
)
def test_a_joint_gate_needs_binary_targets(config, message):
    with pytest.raises(signoff.ConfigError, match=message):
        signoff.evaluate(messages(1), config | {"gate": [{"measure": "recall", "min": 0.5, "joint": True}]})


@pytest.mark.parametrize(
    ("data", "rows", "message"),
    [
        ({"weight": "w"}, pl.lit(True), "max_weight"),
        ({}, pl.max_horizontal(NAMES) == 0, "they have no positive"),
    ],
)
def test_a_joint_gate_that_cannot_pass_stops_the_run(data, rows, message):
    gate = {"measure": "recall", "min": 0.5, "joint": True}
    config = {"data": data, "policy": {"threshold": 2}, "target": TARGETS, "gate": [gate]}
    with pytest.raises(signoff.SignoffError, match=message):
        signoff.evaluate(messages(1).filter(rows), config)


def test_an_excused_first_look_leaves_a_near_miss_open_as_it_does_for_one_target(tmp_path):
    frame = messages(1).drop("w", "chat")
    negatives = as_one(frame).filter(label=0)

    def judged(threshold, limit, **data):
        gate = {"measure": "false_positive_rate", "max": limit, "joint": True}
        config = {"target": TARGETS, "policy": {"threshold": threshold}, "gate": [gate], "data": data}
        return signoff.evaluate(frame, config | {"bounds": {"looks": 2}}, ledger=tmp_path / "ledger.jsonl")

    limit = round(negatives["score"].mean() - 0.001, 4)
    judged(2.5, limit)
    assert judged(2, limit, reuse_reason="The threshold was mistyped.").verdict == "inconclusive"

"""One verdict for several labels."""

import shutil

import numpy as np
import polars as pl
import pytest
from support.projects import (
    COSTS,
    EXAMPLES,
    ONE_FILE,
    RECALL,
    TWO_FILES,
    fixed,
    gate,
    pdf_pages,
    rows,
    snapshot,
    state,
)
from support.service import month

import signoff
from signoff.inputs.formats.sources import Files


def several(seed, gaps=(2.5, 2.5), size=800):
    parts = [rows(100 * seed + at, size, gap, digits=6) for at, gap in enumerate(gaps)]
    named = [part.rename({"score": f"p_t{at}", "label": f"t{at}"}) for at, part in enumerate(parts)]
    return pl.concat(named, how="horizontal").with_columns(
        id=pl.int_range(size) + 10_000 * seed, w=1 + pl.int_range(size) % 3
    )


def targets(*places, **more):
    return "".join(
        f'[[target]]\nname = "t{at}"\nscore = "p_t{at}"\nlabel = "t{at}"\n{more.get(f"t{at}", "")}'
        for at in places
    )


IDS = TWO_FILES + 'id = "id"\n'


@pytest.fixture
def two(project):
    return project.data(validation=several(1), test=several(2))


def test_the_example_is_one_document_and_one_revision(project):
    shutil.copytree(
        EXAMPLES / "heart", project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jsonl")
    )
    ran = project.report(pdf=True)
    pages = pdf_pages(ran.folder / "report.pdf")
    assert state(ran) == (0, "held-out", "pass") and all(name in pages[0] for name in ran.result["targets"])
    assert " ".join(pages).count("Tie rule") == 1
    assert len((project.path / "signoff-ledger.jsonl").read_text().splitlines()) == 1
    for command in (
        ["archive", "out"],
        ["verify", "archive", "--recompute", "signoff.toml"],
        ["verify", "out/report.pdf"],
    ):
        assert project.run(*command).status == 0
    assert "weakest target" in (project.path / "archive" / "index.html").read_text("utf-8")
    signoff.load("out").write("again")
    assert snapshot(project.path / "again") == snapshot(ran.folder)


def test_each_target_is_what_it_would_be_alone(two, monkeypatch):
    reads, batches = [], Files.batches
    monkeypatch.setattr(Files, "batches", lambda self, needs: reads.append(self.name) or batches(self, needs))
    own = 'costs = { false_negative = 9, abstain = 0.4 }\ngate = ["miss_rate<=0.1"]\n'
    own += 'baseline = { score = "p_t0" }\n'
    joint = two.report(
        IDS + 'weight = "w"\nmax_weight = 5\n' + COSTS + RECALL + targets(0, 1, t1=own)
    ).result["targets"]
    assert reads == ["validation.csv", "test.csv"]
    data = {"validation": several(1), "test": several(2)}
    alone = {
        "t0": {"costs": {"false_positive": 1, "false_negative": 4}, "gate": ["recall>=0.7"]},
        "t1": {
            "costs": {"false_negative": 9, "abstain": 0.4},
            "gate": ["miss_rate<=0.1"],
            "baseline": {"score": "p_t0"},
        },
    }
    for name, config in alone.items():
        single = signoff.evaluate(
            data,
            config
            | {"data": {"score": f"p_{name}", "label": name, "id": "id", "weight": "w", "max_weight": 5}},
        )
        fields = single.contents.stored.as_json()
        assert all(
            joint[name][key] == fields[key]
            for key in ("policy", "gates", "measures", "comparison", "verdict")
        )


def test_the_worst_decides_and_comes_first(project):
    project.data(scores=several(1, (2.5, 0.5, 1.2)))
    ran = project.report(ONE_FILE + fixed(0.5) + RECALL + targets(0, 1, 2))
    assert (state(ran), ran.result["worst_first"]) == ((1, "prespecified", "fail"), ["t1", "t2", "t0"])
    with pytest.raises(signoff.StoredError, match="verdict 'fail'"):
        signoff.load_policy("out")


def test_a_repeat_stands_but_dropping_a_failed_target_does_not(project):
    project.data(scores=several(1, (2.5, 2.5, 0.5)))
    config = ONE_FILE + 'id = "id"\n' + fixed(0.5) + RECALL
    first = project.report(config + targets(0, 1, 2))
    assert project.report().result["digest"] == first.result["digest"]
    assert len((project.path / "signoff-ledger.jsonl").read_text().splitlines()) == 1
    ran = project.report(config + targets(0, 1))
    assert state(ran) == (3, "exploratory", "inconclusive")
    assert [run["verdict"] for run in ran.result["targets"]["t0"]["basis"]["history"]["attempts"]] == ["fail"]
    alone = config.replace("[policy]", 'score = "p_t0"\nlabel = "t0"\n[policy]')
    assert project.report(alone).result["evidence"] == "exploratory"


def test_two_targets_on_one_label_do_not_spend_each_other_s_rows(two):
    config = (
        IDS
        + RECALL
        + targets(0)
        + targets(0, t0='gate = ["precision>=0.6"]\n').replace('name = "t0"', 'name = "b"')
    )
    assert [state(two.report(config)) for _ in range(2)] == [(0, "held-out", "pass")] * 2


def test_a_draft_spends_nothing(two):
    draft = two.report(IDS + RECALL + targets(0, 1), "--draft")
    assert (draft.result["verdict"], "every target passes" in draft.out) == (None, True)
    assert two.run("archive", "out").status == 2
    assert state(two.report(IDS + gate("recall", "min", 0.6) + targets(0, 1))) == (0, "held-out", "pass")


def test_one_policy_file_decides_every_target(two):
    found = two.report(IDS + RECALL + targets(0, 1)).result["targets"]
    policy, frame = signoff.load_policy("out"), several(3)
    due = {
        name: np.where(frame[f"p_{name}"] >= own["policy"]["threshold"], "flag", "clear")
        for name, own in found.items()
    }
    assert all((policy.decide(frame)[name] == due[name]).all() for name in due)
    assert all((policy.decide(frame.to_arrow())[name] == due[name]).all() for name in due)
    assert (policy.decide(frame["p_t0", "p_t1"].to_numpy()) == np.column_stack([*due.values()])).all()
    assert policy.decide({"t0": [1.0], "t1": [0.0]}) == {"t0": ["flag"], "t1": ["clear"]}
    assert "p_t1" in policy.sql()["t1"] and "p_t0" not in policy.sql()["t1"]
    assert f">= {found['t1']['policy']['threshold']}" in policy.sql()["t1"]
    two.data(scores=frame)
    later = two.report(
        ONE_FILE + '[policy]\nfrom = "out/policy.json"\n' + RECALL + targets(1, 0), out="later"
    )
    assert {name: own["policy"] for name, own in later.result["targets"].items()} == {
        name: own["policy"] for name, own in found.items()
    }


@pytest.mark.parametrize("file", ["result.json", "policy.json"])
def test_an_edited_verdict_is_found(project, file):
    project.data(scores=several(1, (2.5, 0.5))).report(ONE_FILE + fixed(0.5) + RECALL + targets(0, 1))
    path = project.path / "out" / file
    path.write_text(path.read_text().replace('"verdict": "fail"', '"verdict": "pass"', 1))
    ran = project.run("verify", "out")
    assert ran.status == 1
    assert any("policy.json: " in line and "verdict is " in line for line in ran.err.splitlines())


def test_a_check_names_the_target_that_broke(two):
    two.report(IDS + fixed(0.5) + RECALL + targets(0, 1))
    two.run("archive", "out")
    months = [
        several(10 + at, gaps).with_columns(day=month(at, size=800)["day"])
        for at, gaps in ((1, (2.5, 2.5)), (2, (2.5, 0.2)))
    ]
    ran = two.data(service=pl.concat(months)).run(
        "check", "service.csv", "--time", "day", "--no-pdf", folder="checks/m/1"
    )
    assert (ran.status, [period["status"] for period in ran.result["periods"]]) == (1, ["holds", "breached"])
    assert ran.result["periods"][1]["targets"] == {"t0": "holds", "t1": "breached"}
    assert ran.result["targets"]["t1"]["breach_delta"] == pytest.approx(0.05 / 12 / 2)
    assert two.run("verify", "checks/m/1", "--recompute", "signoff.toml").status == 0
    assert two.run("archive", "checks/m/1").status == 0
    assert "February 2027" in two.run("history").out


def test_python_takes_two_dimensions():
    frame, config = several(1), {"policy": {"threshold": 0.5}, "gate": ["recall>=0.7"]}
    scores, labels = frame["p_t0", "p_t1"], frame["t0", "t1"]
    by_place = signoff.evaluate(scores=scores.to_numpy(), labels=labels.to_numpy(), config=config).require()
    named = signoff.evaluate(scores=scores, labels=labels, config=config)
    assert (list(by_place.targets), list(named.targets)) == (["0", "1"], ["t0", "t1"])
    assert (
        named.metrics()["t1/recall"]
        == by_place.metrics()["1/recall"]
        == (frame.filter(t1=1)["p_t1"] >= 0.5).mean()
    )
    assert named.tables()["gates"]["target"].to_list() == ["t0", "t1"] and "t1" in named._repr_html_()
    with pytest.raises(signoff.DataError, match="3 targets"):
        signoff.evaluate(scores=scores, labels=labels, config={"target": [{"name": name} for name in "abc"]})


def test_init_finds_the_pairs(two):
    assert (
        two.run(
            "init",
            "validation.csv",
            "--test",
            "test.csv",
            "--direction",
            "higher",
            "--false-positive",
            1,
            "--false-negative",
            2,
            "--gate",
            "sensitivity>=0.7",
        ).status
        == 0
    )
    assert list(two.report().result["targets"]) == ["t0", "t1"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (targets(0, 0), "'t0' is repeated"),
        (targets(*range(51)), "the limit is 50"),
        ("prevalence = 0.1\n" + targets(0, 1), "cannot hold for every [[target]]"),
        (targets(0, t0='gate = ["recall>=80"]\n'), "target.gate.min"),
        (targets(0, 7), "no column 'p_t7'"),
        (targets(0).replace('"p_t0"', '"t0"'), "named for both"),
    ],
)
def test_what_cannot_be_supported_is_refused(two, text, said):
    ran = two.report(TWO_FILES + text)
    assert (ran.status, said in ran.err) == (2, True)


def test_a_change_to_one_target_is_entered_and_weakens_the_whole(tmp_path):
    def judged(threshold):
        own = [{"name": f"t{at}", "score": f"p_t{at}", "label": f"t{at}"} for at in range(3)]
        own[1]["policy"] = {"threshold": threshold}
        return signoff.evaluate(frame, config | {"target": own}, ledger=ledger)

    frame, ledger = several(1, (2.5,) * 3, 400), tmp_path / "ledger"
    config = {"data": {"id": "id"}, "policy": {"threshold": 0.5}, "gate": ["recall>=0.7"]}
    first, second = judged(0.5), judged(0.4)
    assert [each.evidence for each in second.targets.values()] == [
        "prespecified",
        "exploratory",
        "prespecified",
    ]
    assert (second.evidence, len(ledger.read_text().splitlines())) == ("exploratory", 2)
    assert [each.metrics()["passed"] for each in (first, second)] == [1, 0]
    assert "rows-seen-before" in [each.code for each in second.warnings]
    last = config | {"data": {"id": "id", "score": "p_t2", "label": "t2"}}
    assert signoff.evaluate(frame, last, ledger=ledger).evidence == "exploratory"


def test_each_target_has_its_figures(two):
    two.report(IDS + RECALL + targets(0, 1))
    result = signoff.load("out")
    found = result.figures()
    for name, own in result.targets.items():
        for key, alone in own.figures().items():
            lines = [
                [line.get_xydata() for line in each.axes[0].lines]
                for each in (found.pop(f"{name}/{key}"), alone)
            ]
            np.testing.assert_equal(*lines)
        assert {"cost", "precision_recall"} <= set(own.figures())
    assert not found

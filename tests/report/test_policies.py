"""Policies with rules or with a threshold for each group, against answers worked out row by row."""

import json
import re
import shutil
import sqlite3
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from support.projects import EXAMPLES

import signoff
from signoff.errors import ConfigError, DataError
from signoff.report.auditing import verify
from signoff.report.record import digests

ACTIONS = ("flag", "review", "clear")
COSTS = {"false_positive": 1, "false_negative": 4}
BAND = COSTS | {"abstain": 0.4}
RULES = {"action": "rule", "actions": {"flag": "block", "clear": ["allow", "ok"]}}
BY = {"by": "region"}
STATED = BY | {"threshold": {"north": 0.5, "south": 1.5, "o'east": 0.9}}
RECALL = [{"measure": "recall", "min": 0.6}]


def rows(size: int = 1500, seed: int = 0) -> pl.DataFrame:
    """Return synthetic rows. Some that a rule decides have no score."""
    generator = np.random.default_rng(seed)
    label, region = generator.random(size) < 0.3, generator.choice(["north", "south", "o'east"], size)
    score = generator.normal(1.6 * label + (region == "south"))
    rule = np.where(label ^ (generator.random(size) < 0.1), "Block", generator.choice(["allow", " ok"], size))
    is_ruled = generator.random(size) < 0.15
    return pl.DataFrame(
        {
            "score": pl.Series(
                np.where(is_ruled & (generator.random(size) < 0.5), np.nan, score), nan_to_null=True
            ),
            "whole": score,
            "label": label.astype(int),
            "region": region,
            "rule": np.where(is_ruled, rule, ""),
            "verdict": np.array(ACTIONS)[np.digitize(-score, [-1.5, -1.0])],
            "old": generator.normal(1.0 * label),
            "w": generator.choice([1.0, 2.0], size),
            "size": generator.integers(1, 50, size),
            "customer": generator.integers(0, size // 2, size) + seed * size,
        }
    )


def settings(data: dict[str, Any], **tables: Any) -> dict[str, Any]:
    score = {} if "action" in data else {"score": "whole"}
    return {"data": {"cluster": False} | score | data, "costs": COSTS} | tables


def cells_of(actions: Any, frame: pl.DataFrame) -> list[int]:
    seen = Counter(zip(actions, frame["label"], strict=True))
    return [seen[action, label] for action in ACTIONS for label in (1, 0)]


def written(result: Any, folder: Path) -> dict[str, Any]:
    result.write(folder, pdf=False)
    found: dict[str, Any] = json.loads((folder / "result.json").read_text())
    return found


def faults(folder: Path) -> list[str]:
    return [text for audit in verify(folder) for text in audit.differences]


def by_sql(expression: str, frame: pl.DataFrame) -> list[str | None]:
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE cases ({', '.join(frame.columns)})")
    database.executemany(f"INSERT INTO cases VALUES ({', '.join('?' * frame.width)})", frame.rows())
    found = [action for (action,) in database.execute(f"SELECT {expression} FROM cases")]
    database.close()
    return found


AGAINST = [{"measure": "cost", "max": 0, "against": "baseline"}]
POLICIES = {
    "rules": settings(RULES, policy={"threshold": 1.0, "rule": "<b>Listed</b> cards are blocked."}),
    "rules, chosen": settings(RULES, gate=RECALL, sensitivity={"prevalence": [0.2, 0.4]}),
    "verdicts": settings({"action": "verdict", "score": False}, costs=BAND, gate=RECALL),
    "verdicts beside scores": settings({"action": "verdict"}, costs=BAND),
    "stated": settings({}, policy=STATED, gate=RECALL),
    "bands": settings(
        RULES, policy=BY, costs=BAND, gate=RECALL, constraint=[{"measure": "abstain_rate", "max": 0.1}]
    ),
    "weights": settings(RULES | {"weight": "w", "max_weight": 2}, policy=BY, gate=RECALL),
    "amounts": settings(
        RULES | {"amount": "size", "max_amount": 50},
        policy=BY,
        costs={"false_negative": {"per_amount": 0.2}},
        gate=[RECALL[0] | {"by_amount": True}],
    ),
    "clusters": settings(RULES | {"cluster": "customer"}, policy=BY, gate=[RECALL[0] | BY]),
    "baseline": settings(RULES, policy=BY, baseline={"score": "old"}, gate=AGAINST),
    "verdicts and a baseline": settings(
        {"action": "verdict", "score": False}, costs=BAND, baseline={"score": "old"}, gate=AGAINST
    ),
}


@pytest.mark.parametrize("name", POLICIES)
def test_decide_and_sql_act_on_every_judged_row_as_the_report_counted(name: str, tmp_path: Path) -> None:
    test = rows(seed=1)
    found = written(signoff.evaluate({"validation": rows(), "test": test}, POLICIES[name]), tmp_path)
    policy = signoff.load_policy(tmp_path, allow_unapproved=True)
    decided = policy.decide(test).tolist()
    assert cells_of(decided, test) == found["outcome"]["cells"]
    assert by_sql(policy.sql(), test) == decided == policy.decide(test.to_dict(as_series=False))
    assert policy.decide(test.row(0, named=True)) == decided[0]
    assert json.loads((tmp_path / "policy.json").read_text())["format"] == 3
    assert not faults(tmp_path)
    assert signoff.load(tmp_path).digest == found["digest"]
    page = (tmp_path / "report.html").read_text()
    assert ("treats groups differently" in page) == ("by" in found["policy"])
    assert "<b>Listed" not in page and ('class="explorer"' in page) == (not name.startswith("verdicts"))
    assert ("Average precision" in page) == (not name.startswith("verdicts"))


def test_a_stated_policy_gives_the_actions_worked_out_by_hand(tmp_path: Path) -> None:
    frame, words = rows(), {"Block": "flag", "allow": "clear", " ok": "clear"}
    due = [
        words.get(rule) or ("flag" if score >= STATED["threshold"][region] else "clear")  # type: ignore[index]
        for score, region, rule in frame["score", "region", "rule"].rows()
    ]
    found = written(signoff.evaluate(frame, settings(RULES, policy=STATED)), tmp_path)
    assert found["outcome"]["cells"] == cells_of(due, frame)
    policy, west = (
        signoff.load_policy(tmp_path),
        frame.with_columns(region=pl.lit("west"), rule=pl.lit(""), score=1),
    )
    with pytest.raises(DataError, match="'west', has no threshold"):
        policy.decide(west)
    assert set(by_sql(policy.sql(), west)) == {None}


def test_each_group_gets_its_exact_optimum_and_a_small_one_the_overall(tmp_path: Path) -> None:
    frame = rows(400).with_columns(
        region=pl.when(pl.int_range(400) < 12).then(pl.lit("tiny")).otherwise("region")
    )

    def cost(part: pl.DataFrame, edge: float) -> int:
        flagged, positive = part["whole"].to_numpy() >= edge, part["label"].to_numpy() == 1
        return int((flagged & ~positive).sum() + 4 * (~flagged & positive).sum())

    policy = written(signoff.evaluate(frame, settings({}, policy=BY)), tmp_path)["policy"]
    assert set(policy["groups"]) == {"north", "south", "o'east"}
    for part, edges in [(frame, policy), *((frame.filter(region=v), e) for v, e in policy["groups"].items())]:
        assert cost(part, edges["threshold"]) == min(cost(part, edge) for edge in [*part["whole"], np.inf])


def test_thresholds_that_are_chosen_together_pass_an_equal_recall_gate() -> None:
    gate = [{"measure": "recall", "between": "region", "max": 0.08}]
    splits = {"validation": rows(20_000), "test": rows(20_000, seed=1)}
    plain = settings({"groups": ["region"]}, gate=gate, policy={"threshold": 1.0})
    assert signoff.evaluate(splits, plain).verdict == "fail"
    assert signoff.evaluate(splits, settings({}, gate=gate, policy=BY)).verdict == "pass"


@pytest.mark.parametrize("missing", ["drop", "random"])
def test_a_row_with_an_action_needs_no_score_but_others_do(missing: str, tmp_path: Path) -> None:
    at = pl.int_range(1500)
    frame = rows().with_columns(pl.when(at % 50 > 0).then("score"), pl.when(at % 70 > 0).then("label"))
    lacking = frame.filter(pl.col("label").is_null() | (pl.col("score").is_null() & (pl.col("rule") == "")))
    found = written(
        signoff.evaluate(frame, settings(RULES | {"missing": missing}, policy=STATED, gate=RECALL)), tmp_path
    )
    assert found["counts"]["dropped"] == len(lacking)
    assert not faults(tmp_path)


@pytest.mark.parametrize(
    ("line", "cause"), [("0.2,0,north,maybe", "unknown action"), ("0.2,0,west,", "no threshold")]
)
def test_an_unknown_action_or_group_is_refused_with_its_line(line: str, cause: str, tmp_path: Path) -> None:
    (tmp_path / "rows.csv").write_text(f"score,label,region,rule\n0.9,1,north,\n{line}\n")
    with pytest.raises(DataError, match=f"{cause}: line 3"):
        signoff.evaluate(tmp_path / "rows.csv", settings(RULES, policy=STATED))


@pytest.mark.parametrize("name", ["stated", "bands", "verdicts"])
def test_from_and_a_check_apply_the_whole_policy(name: str, tmp_path: Path) -> None:
    config, later = POLICIES[name], rows(seed=2)
    signoff.evaluate({"validation": rows(), "test": rows(seed=1)}, config).write(tmp_path / "a", pdf=False)
    due = cells_of(signoff.load_policy(tmp_path / "a", allow_unapproved=True).decide(later), later)
    data = {key: value for key, value in config["data"].items() if key not in RULES and value is not False}
    again = config | {
        "data": data | {"cluster": False},
        "constraint": [],
        "policy": {"from": str(tmp_path / "a/policy.json")},
    }
    assert written(signoff.evaluate(later, again), tmp_path / "b")["outcome"]["cells"] == due
    checked = written(signoff.check(later, config, policy=tmp_path / "a", period="2027-05"), tmp_path / "c")
    assert checked["periods"][0]["samples"]["whole"]["cells"] == due
    assert not faults(tmp_path / "b") + faults(tmp_path / "c")
    with pytest.raises(ConfigError, match="another `action`"):
        signoff.evaluate(later, again | {"data": {"action": "region"}})


def test_the_ledger_takes_another_threshold_in_one_group_for_another_policy(tmp_path: Path) -> None:
    moved = BY | {"threshold": {"north": 0.5, "south": 1.2, "o'east": 0.9}}
    found = [
        signoff.evaluate(
            rows(), settings({}, policy=policy, gate=RECALL), ledger=tmp_path / "ledger.jsonl"
        ).evidence
        for policy in (STATED, STATED, moved)
    ]
    assert found == ["prespecified", "prespecified", "exploratory"]


def test_verify_finds_a_threshold_that_does_not_give_the_cells(tmp_path: Path) -> None:
    found = written(signoff.evaluate(rows(), settings(RULES, policy=BY)), tmp_path)
    found["policy"]["groups"]["south"]["threshold"] += 0.5
    (tmp_path / "result.json").write_text(json.dumps(found | {"digest": digests.of_result(found)}))
    assert any("segments.south" in text for text in faults(tmp_path))


def test_the_chance_of_passing_allows_for_the_luck_of_many_thresholds() -> None:
    recalls = []
    for seed in range(4):
        generator = np.random.default_rng(seed)
        splits = {}
        for split in ("validation", "test"):
            label = generator.random(4000) < 0.25
            columns = {
                "score": generator.normal(1.8 * label),
                "label": label,
                "g": generator.integers(20, size=4000),
            }
            splits[split] = pl.DataFrame(columns)
        policy = signoff.evaluate(
            splits, {"policy": {"by": "g"}, "gate": [{"measure": "recall", "min": 0.85}]}
        ).policy
        recalls.append(np.mean([norm.sf(edges.threshold - 1.8) for edges in policy.groups.values()]))
    # A true recall of 88.3% passes on 1,000 positives nine times in ten.
    assert 0.88 < np.mean(recalls) < 0.91


def test_a_selective_task_and_several_targets_take_rules_and_segments(tmp_path: Path) -> None:
    frame = rows().with_columns(hold=pl.when(pl.col("rule") != "").then(pl.lit("abstain")))
    data = {"task": "selective", "correct": "label", "action": "hold"}
    found = written(
        signoff.evaluate(frame, settings(data, policy=BY, costs={"abstain": 0.3})), tmp_path / "a"
    )
    assert (
        found["outcome"]["abstained"]
        == (signoff.load_policy(tmp_path / "a").decide(frame) == "abstain").sum()
    )
    targets = [
        {"name": "a", "score": "whole", "label": "label", "policy": BY},
        {"name": "b", "score": "old", "label": "label"},
    ]
    found = written(signoff.evaluate(frame, {"data": {"cluster": False}, "target": targets}), tmp_path / "b")
    for name, decided in signoff.load_policy(tmp_path / "b").decide(frame).items():
        assert cells_of(decided, frame) == found["targets"][name]["outcome"]["cells"]
    assert json.loads((tmp_path / "b/policy.json").read_text())["format"] == 3
    assert not faults(tmp_path / "a") + faults(tmp_path / "b")


def test_constraints_that_cannot_hold_leave_no_policy(tmp_path: Path) -> None:
    limits = [{"measure": "recall", "min": 0.99}, {"measure": "flag_rate", "max": 0.05}]
    found = written(signoff.evaluate(rows(), settings(RULES, policy=BY, constraint=limits)), tmp_path)
    assert (found["policy"], found["verdict"], faults(tmp_path)) == (None, "fail", [])


def test_policy_json_has_the_models_hash_and_a_plain_one_stays_format_2(tmp_path: Path) -> None:
    model = {"name": "m", "version": "1", "sha256": "a" * 64}
    written(signoff.evaluate(rows(), settings({}, model=model)), tmp_path)
    stored = json.loads((tmp_path / "policy.json").read_text())
    assert (stored["format"], "by" in stored, signoff.load_policy(tmp_path).model_sha256) == (
        2,
        False,
        "a" * 64,
    )
    assert not faults(tmp_path)


@pytest.mark.parametrize(
    ("file", "label", "due"),
    [
        ("loans/applications.csv", "fraud", {"action": "list", "score": "score", "test_share": 0.5}),
        ("verdicts/messages.csv", "harmful", {"action": "verdict", "score": False, "test_share": None}),
    ],
)
def test_init_recognises_a_column_of_actions(
    file: str, label: str, due: dict[str, Any], project: Any
) -> None:
    shutil.copy(EXAMPLES / file, project.path / "rows.csv")
    (project.path / "signoff.toml").unlink(missing_ok=True)
    costs = ["--false-positive", "1", "--false-negative", "4", "--abstain", "0.3"]
    assert project.run("init", "rows.csv", "--label", label, *costs, "--gate", "precision>=0.3").status == 0
    data = tomllib.loads((project.path / "signoff.toml").read_text())["data"]
    assert {key: data.get(key) for key in due} == due
    assert project.run("report", "--no-pdf").status == 0


def test_targets_with_rules_and_segments_are_judged_together_on_their_real_actions(tmp_path: Path) -> None:
    def mixed(seed: int) -> pl.DataFrame:
        other = rows(seed=seed + 10).select(spam="label", said="verdict")
        said = pl.col("said").replace({"flag": "block", "clear": "ok"})
        return rows(seed=seed).hstack(other).with_columns(said)

    def due(folder: Path, frame: pl.DataFrame) -> list[int]:
        decided = signoff.load_policy(folder, allow_unapproved=True).decide(frame)
        strictest = [min(each, key=ACTIONS.index) for each in zip(*decided.values(), strict=True)]
        return cells_of(strictest, frame.with_columns(label=pl.max_horizontal("label", "spam")))

    plain = [{"name": "a", "score": "score", "label": "label"}, {"name": "b", "label": "spam", "costs": BAND}]
    targets = [plain[0] | {"action": "rule", "policy": BY}, plain[1] | {"action": "said"}]
    config = {
        "data": {"cluster": False, "actions": RULES["actions"]},
        "gate": [RECALL[0] | {"joint": True}],
        "target": targets,
    }
    test, later, first = mixed(1), mixed(2), tmp_path / "a"
    found = written(signoff.evaluate({"validation": mixed(0), "test": test}, config), first)
    assert (found["joint"]["samples"]["whole"]["cells"], found["verdict"]) == (due(first, test), "pass")
    assert found["targets"]["a"]["outcome"]["cells"][2:4] == [0, 0]  # the reviews are the other target's

    checked = signoff.check(later, config, policy=first, period="2027-05")
    period = written(checked, tmp_path / "b")["targets"]["(any target)"]["periods"][0]
    assert period["samples"]["whole"]["cells"] == due(first, later)

    frozen = {"policy": {"from": str(first / "policy.json")}, "data": {"cluster": False}}
    again = signoff.evaluate(later, config | frozen | {"target": [plain[0], targets[1]]})
    assert list(again.joint.samples.whole.cells) == due(first, later)
    assert not faults(first) + faults(tmp_path / "b")
    assert signoff.evaluate(test, config).targets["a"].evidence == "held-out"  # `by` alone fixes no threshold


def with_gaps(frame: pl.DataFrame, **every: int) -> pl.DataFrame:
    """Empty every so many cells of each of these columns."""
    return frame.with_columns(
        pl.when(pl.int_range(len(frame)) % n > 0).then(name) for name, n in every.items()
    )


@pytest.mark.parametrize("gate", [{}, BY])
def test_thresholds_that_are_chosen_together_allow_for_dropped_rows(gate: dict[str, str]) -> None:
    splits = {"validation": rows(9000), "test": rows(9000, seed=1)}
    splits = {name: with_gaps(frame, score=23, label=97) for name, frame in splits.items()}
    config = settings(RULES | {"missing": "drop"}, policy=BY, gate=[RECALL[0] | {"min": 0.84} | gate])
    assert signoff.evaluate(splits, config).verdict == "pass"


@pytest.mark.parametrize("data", [{}, {"amount": "size", "max_amount": 30}, {"cluster": "customer"}])
def test_dropped_rows_are_bounded_as_under_one_threshold_that_acts_alike(data: dict[str, Any]) -> None:
    frame = with_gaps(rows(3000), score=31, label=47, rule=7, size=53, region=59)
    frame = with_gaps(frame.with_columns(part=pl.Series(["validation", "test"] * 1500)), part=61)
    frame = frame.with_columns(customer=2 * pl.col("customer") + pl.int_range(3000) % 2)
    edges: dict[str, float] = {"north": 0.5, "south": 1.5, "o'east": 0.9, "(missing)": 0.0}
    by_score = pl.col("score") >= pl.col("region").fill_null("(missing)").replace_strict(edges)
    by_rule = pl.col("rule").replace_strict({"Block": True, "allow": False, " ok": False}, default=None)
    gate = [RECALL[0] | {"by_amount": "amount" in data}, {"measure": "precision", "min": 0.3}]
    shared = data | {"missing": "drop", "split": "part"}
    ruled = signoff.evaluate(frame, settings(RULES | shared, policy=BY | {"threshold": edges}, gate=gate))
    plain = signoff.evaluate(
        frame.with_columns(whole=pl.coalesce(by_rule, by_score).cast(float)),
        settings(shared, policy={"threshold": 1}, gate=gate),
    )
    assert [each.bound for each in ruled.gates] == pytest.approx([each.bound for each in plain.gates])


def test_a_list_that_was_mended_after_a_test_is_no_fresh_try(tmp_path: Path) -> None:
    frame, ledger = rows(), tmp_path / "ledger.jsonl"
    gate = [{"measure": "recall", "min": 0.9}]
    assert signoff.evaluate(frame, settings(RULES, policy=STATED, gate=gate), ledger=ledger).verdict == "fail"
    mended = frame.with_columns(rule=pl.when(label=1).then(pl.lit("Block")).otherwise("rule"))
    stricter = settings(RULES, policy=STATED, gate=[gate[0] | {"min": 0.91}])
    assert signoff.evaluate(mended, stricter, ledger=ledger).evidence == "exploratory"


def test_a_later_try_chooses_its_thresholds_again_for_the_stricter_level(tmp_path: Path) -> None:
    def tried(test: pl.DataFrame) -> Any:
        config = settings(RULES | {"missing": "drop"}, policy=BY, gate=[RECALL[0] | {"min": 0.8}])
        splits = {"validation": with_gaps(rows(4000), label=199), "test": test}
        return signoff.evaluate(splits, config, ledger=tmp_path / "ledger.jsonl")

    assert tried(rows(4000, seed=1).with_columns(pl.col("score") - 1)).verdict == "fail"
    again = tried(rows(4000, seed=2))
    assert (again.evidence, again.gates[0].estimate.delta) == ("held-out", pytest.approx(0.0125))
    written(again, tmp_path / "out")
    assert not faults(tmp_path / "out")


@pytest.mark.parametrize("policy", [{"threshold": 1.0}, STATED])
def test_a_capped_gate_says_how_many_rows_missing_by_chance_would_undo_it(
    policy: dict[str, Any], tmp_path: Path
) -> None:
    frame, gate = with_gaps(rows(3000), label=11), [RECALL[0] | {"by_amount": True}]

    def errors_to_lose(cap: int) -> int:
        data = {"missing": "random", "amount": "size", "max_amount": cap}
        result = signoff.evaluate(frame, settings(data, policy=policy, gate=gate))
        (found,) = re.findall(r'"errors_to_lose": (\d+)', json.dumps(written(result, tmp_path / str(cap))))
        assert (result.verdict, faults(tmp_path / str(cap))) == ("pass", [])
        return int(found)

    # A cap that few amounts reach changes little, and a handful of errors cannot undo so clear a pass.
    assert 10 < errors_to_lose(48) == pytest.approx(errors_to_lose(50), abs=3)


def test_by_refuses_a_banded_column_which_the_deployed_policy_would_not_band() -> None:
    with pytest.raises(ConfigError, match="has bands"):
        signoff.evaluate(rows(), settings({"bands": {"size": [20]}}, policy={"by": "size"}))

"""The short ways to say what a configuration says, and the comparison of candidates."""

import inspect
import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support.projects import COSTS, RECALL, TWO_FILES, rows

import signoff
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.report.cli import commands

PRICES = {"false_positive": 1, "false_negative": 4}


def pair(frame):
    return frame["score"].to_numpy(), frame["label"].to_list()


def rivals(seed):
    """Three models of the same cases, of which `score` is the best and `weak` the worst."""
    frame, noise = rows(seed), np.random.default_rng(seed + 100).normal(size=600)
    return frame.with_columns(fair=frame["score"] + 0.15 * noise, weak=frame["score"] + 0.6 * noise)


def test_keywords_and_pairs_give_the_result_of_a_configuration():
    splits = {"validation": rows(1), "test": rows(2)}
    expected = signoff.evaluate(splits, {"costs": PRICES, "gate": [{"measure": "recall", "min": 0.7}]})
    pairs = {name: pair(frame) for name, frame in splits.items()}
    short = {"gates": ["recall>=0.7"], "costs": PRICES}
    found = [
        signoff.evaluate(**pairs, **short),
        signoff.evaluate(pairs, **short),
        signoff.evaluate(
            validation=pairs["validation"], test=splits["test"], gates="recall>=0.7", costs=PRICES
        ),
    ]
    assert [each.digest for each in found] == [expected.digest] * 3
    assert (expected.verdict, expected.evidence) == ("pass", "held-out")


def test_keywords_add_to_a_file_and_never_replace_what_it_says(splits):
    splits.configure(TWO_FILES + COSTS)
    result = signoff.evaluate(config="signoff.toml", gates=["recall>=0.7"], threshold=0.4)
    assert (result.verdict, result.policy.threshold, result.settings.costs.false_negative) == ("pass", 0.4, 4)
    with pytest.raises(signoff.ConfigError, match="has `costs` already"):
        signoff.evaluate(config="signoff.toml", costs=PRICES)
    with pytest.raises(signoff.ConfigError, match="has `gate` already"):
        signoff.evaluate(rows(1), {"gate": ["recall>=0.9"]}, gates=[])


def test_pairs_of_matrices_name_their_classes_and_targets():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(3), (2, 90))
    classes = [(each, np.array(["a", "b", "c"])[each.argmax(1)]) for each in chances]
    result = signoff.evaluate(validation=classes[0], test=classes[1], config={"data": {"task": "multiclass"}})
    assert result.measures["accuracy"].value == 1
    labels = [(each, each > 0.4) for each in chances]
    assert list(signoff.evaluate(validation=labels[0], test=labels[1]).targets) == ["0", "1", "2"]


def test_named_classes_need_no_configuration(splits):
    scores, labels = pair(rows(1))
    named = ["sick" if label else "well" for label in labels]
    found = signoff.evaluate(scores=scores, labels=named, positive="sick")
    assert found.measures == signoff.evaluate(scores=scores, labels=labels).measures
    assert signoff.evaluate(scores=np.eye(3), labels=["a", "c", "b"]).measures["accuracy"].k == 1
    splits.configure(TWO_FILES)
    flipped = signoff.evaluate(config="signoff.toml", positive=0)
    assert flipped.counts.positives == (rows(2)["label"] == 0).sum()


def test_two_records_or_two_paths_are_no_pair(splits):
    records = ({"score": 0.9, "label": 1}, {"score": 0.1, "label": 0})
    assert signoff.evaluate(records).counts.rows == 2
    assert signoff.evaluate(("validation.csv", "test.csv")).counts.rows == 1200
    with pytest.raises(signoff.ConfigError, match="give all the rows"):
        signoff.evaluate("validation.csv", test="test.csv")


def test_the_options_for_a_policy_a_baseline_and_the_confidence(project):
    frame = rivals(1).with_columns(who=pl.int_range(600) // 2)
    options = "--threshold 0.4 --baseline weak --baseline-threshold -0.1 --cluster who --confidence 99%"
    gate = "cost<=0 against baseline"
    ran = project.data(m=frame).run(
        "report", "m.csv", *options.split(), "--gate", gate, "--no-pdf", "--out", "out"
    )
    config = {
        "model": {"name": "m", "version": "unversioned"},
        "data": {"cluster": "who"},
        "policy": {"threshold": 0.4},
        "baseline": {"score": "weak", "threshold": -0.1},
        "bounds": {"confidence": 0.99},
        "gate": [gate],
    }
    assert (ran.status, ran.result["digest"]) == (
        0,
        signoff.evaluate("m.csv", config, ledger="b.jsonl").digest,
    )
    assert (
        project.run(
            *shlex.split(re.search("`signoff (init.*?)`", ran.out)[1]),
            "--false-negative",
            1,
            "--false-positive",
            1,
        ).status
        == 0
    )
    assert project.report(out="again").result["gates"] == ran.result["gates"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--threshold 0,4", "--threshold: '0,4' is not a score"),
        ("--threshold nan", "is not a score"),
        ("--confidence 95", "Write 0.99, or 99%"),
        ("--confidence 0.05", "above 50%"),
        ("--threshold 0.5 --abstain-from 0.1", "--abstain-from, --abstain"),
        ("--baseline-threshold 0.5", "--baseline COLUMN"),
        ("--gate 'cost<=0 against baseline'", "--baseline COLUMN"),
        ("--threshold 0.5 --baseline weak --gate 'cost<=0 against baseline'", "--baseline-threshold"),
        ("--candidate fair --candidate weak --test-share 0.5", "needs --draft"),
        ("--candidate fair --candidate weak --draft", "--test-share 0.5"),
        ("--candidate fair --draft --test-share 0.5", "at least two"),
        ("--candidate fair --candidate lost --draft --test-share 0.5", "'lost'"),
        ("--candidate fair --candidate label --draft --test-share 0.5", "label"),
    ],
)
def test_a_wrong_option_is_named(project, options, words):
    ran = project.data(scores=rivals(1)).run("report", "scores.csv", *shlex.split(options))
    assert (ran.status, words in ran.err) == (2, True), ran.err
    assert [path.name for path in project.path.iterdir()] == ["scores.csv"]


def test_candidates_are_drafts_that_owe_nothing_to_the_test_rows():
    validation, short = rivals(1), {"gates": ["recall>=0.7"], "costs": PRICES}
    tables = [
        signoff.compare(
            {"validation": validation, "test": test}, candidates=["weak", "score", "fair"], **short
        )
        for test in (rivals(2), rivals(3).with_columns(label=pl.lit("unread")))
    ]
    assert tables[0].equals(tables[1])
    assert tables[0]["candidate"].to_list() == ["score", "fair", "weak"]
    for row in tables[0].to_dicts():
        scores, positive = validation[row["candidate"]].to_numpy(), validation["label"].to_numpy() == 1
        flagged = scores >= row["threshold"]
        assert row["cost"] == pytest.approx(np.mean((flagged & ~positive) + 4 * (~flagged & positive)))
        assert row["roc_auc"] == pytest.approx(roc_auc_score(positive, scores))
        assert row["chance"] >= 0.9


def test_the_candidate_that_is_picked_can_still_pass(project):
    project.data(validation=rivals(1), test=rivals(2)).configure(
        TWO_FILES + 'score = "fair"\n' + COSTS + RECALL
    )
    ran = project.run("report", "--draft", "--candidate", "weak", "--candidate", "fair")
    assert ran.out.index("fair") < ran.out.index("weak") < ran.out.index("600 validation rows")
    entries = [json.loads(line) for line in (project.path / "signoff-ledger.jsonl").read_text().splitlines()]
    assert [entry.get("judged") for entry in entries] == [None, None]
    result = project.report().result
    assert (result["verdict"], result["evidence"]) == ("pass", "held-out")


def test_each_command_s_help_has_an_example_that_parses(project):
    for name, examples in commands.EXAMPLES.items():
        assert f"signoff {examples[0][:30]}" in project.run(name, "--help").out
        for example in examples:
            command, *_ = commands.app.parse_args(shlex.split(example), exit_on_error=False)
            assert command.__name__ == name
    assert set(MEASURE_NAMES) <= set(re.findall(r"\w+", project.run("report", "--help").out))


def test_every_public_function_documents_its_parameters():
    public = {name: getattr(signoff, name) for name in signoff.__all__}
    for owner in (signoff.Result, signoff.DeployedPolicy, signoff.DeployedClasses, signoff.DeployedTargets):
        public |= {f"{owner.__name__}.{name}": each for name, each in vars(owner).items() if name[0] != "_"}
    lacking = [
        (name, parameter)
        for name, function in public.items()
        if inspect.isfunction(function) and name != "Result.of"
        for parameter in inspect.signature(function).parameters
        if parameter != "self" and parameter not in (inspect.getdoc(function) or "").splitlines()
    ]
    assert lacking == []

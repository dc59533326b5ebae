"""Every kind of policy, design, number of targets and document: each is written, loaded and verified."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import tomli_w

import signoff
from signoff.report.cli import commands

KINDS = ("threshold", "band", "selective")
DESIGNS = {
    "independent": {},
    "clustered": {"cluster": "customer", "max_cluster": 2},
    "weighted": {"weight": "w", "max_weight": 2},
    "by-class": {"prevalence": 0.3},
    "amounts": {"amount": "eur", "max_amount": 20},
    "drawn": {},
}
TARGETS = {"a": ("score", "label", "old"), "b": ("score_b", "label_b", "old_b")}


def refusal(kind, design, targets):
    """Return the words with which a cell is refused, or None if it must work."""
    if design == "by-class" and kind == "selective":
        # Its classes are right and wrong answers, whose share in service is the very thing to be measured.
        return 'prevalence.*applies only to task = "binary"'
    if design == "by-class" and targets == 2:
        # Rows that were drawn by one label are no fair sample of the classes of another.
        return "prevalence.*cannot hold for every"
    return None


def synthetic(seed, size=400):
    rng = np.random.default_rng(seed)
    columns = {
        "id": [f"{seed}-{at}" for at in range(size)],
        "customer": [f"{seed}-{at // 2}" for at in range(size)],
        "site": rng.choice(["north", "south"], size),
        "w": rng.choice([1, 2], size),
        "eur": rng.integers(1, 21, size),
        "day": [f"2026-0{1 + at % 2}-15" for at in range(size)],
    }
    for score, label, old in TARGETS.values():
        columns[label] = (rng.random(size) < 0.45).astype(int)
        for name, gap in ((score, 3), (old, 1.5)):
            columns[name] = (1 / (1 + np.exp(-rng.normal(gap * (columns[label] - 0.5))))).round(5)
    return pl.DataFrame(columns)


def partly_labelled(frame):
    return frame.with_columns(pl.when(pl.int_range(pl.len()) % 97 > 0).then(pl.col("label", "label_b")))


def configuration(kind, design, targets):
    data = {"id": "id", "groups": ["site"], "missing": "drop", "synthetic": True, "cluster": False}
    data |= DESIGNS[design]
    error, truth = ("error", "correct") if kind == "selective" else ("false_negative", "label")
    costs = {error: {"each": 1, "per_amount": 0.1} if design == "amounts" else 2}
    costs |= {} if kind == "threshold" else {"abstain": 0.4}
    gates = ["risk<=0.4" if kind == "selective" else "recall>=0.5", "cost<=0.5 by site against baseline"]
    config = {"model": {"name": "m", "version": "1"}, "data": data, "costs": costs, "gate": gates}
    if kind == "selective":
        data["task"] = "selective"
    if design == "drawn":
        config["sample"] = {"budget": 300}
    if targets == 1:
        data[truth] = "label"
        return config | {"baseline": {"score": "old"}}
    config["target"] = [
        {"name": name, "score": score, truth: label, "baseline": {"score": old}}
        for name, (score, label, old) in TARGETS.items()
    ]
    return config


def assert_lasts(result, folder, capsys, *options):
    """Write a result, and check that it loads as the same and verifies."""
    result.write(folder, pdf=False)
    assert signoff.load(folder) == result
    assert commands.run(["verify", str(folder), *options]) == 0, capsys.readouterr()


def assert_judges_every_gate(gates):
    assert sorted(str(gate.group) for gate in gates) == ["None", "north", "south"]
    assert all(gate.estimate.value is not None for gate in gates)


@pytest.mark.parametrize(("kind", "design", "targets"), list(product(KINDS, DESIGNS, (1, 2))))
def test_a_draft_a_sign_off_and_a_check_are_written_loaded_and_verified(
    kind, design, targets, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    config, drawn = configuration(kind, design, targets), None
    synthetic(1).write_csv("validation.csv")
    config["data"]["validation"] = "validation.csv"
    if design == "drawn":
        pool = synthetic(2, 2000)
        pool.drop("label", "label_b").write_csv("pool.csv")
        config["sample"] |= {"pool": "pool.csv", "labels": "labels.csv"}
    else:
        partly_labelled(synthetic(2)).write_csv("test.csv")
        config["data"]["test"] = "test.csv"
    (tmp_path / "signoff.toml").write_text(tomli_w.dumps(config))
    config = "signoff.toml"
    if words := refusal(kind, design, targets):
        with pytest.raises(signoff.SignoffError, match=words):
            signoff.evaluate(config=config)
        return

    draft = signoff.evaluate(config=config, draft=True)
    assert draft.verdict is None
    assert_lasts(draft, tmp_path / "draft", capsys)

    if design == "drawn":
        drawn = signoff.sample(config=config)
        pool.filter(pl.col("id").is_in(drawn.ids[1:])).select("id", "label", "label_b").write_csv(
            "labels.csv"
        )
    result = signoff.evaluate(config=config, sample=drawn)
    recompute = ["--recompute", config] if kind == KINDS[list(DESIGNS).index(design) % len(KINDS)] else []
    assert_lasts(result, tmp_path / "sign-off", capsys, *recompute)
    assert result.verdict in ("pass", "inconclusive")
    for part in result.targets.values() if targets == 2 else [result]:
        assert part.policy.kind == kind
        assert_judges_every_gate(part.gates)

    partly_labelled(synthetic(3)).write_csv("service.csv")
    check = signoff.check("service.csv", config, policy="sign-off", time="day", sampled=True)
    assert_lasts(check, tmp_path / "check", capsys, *recompute)
    assert check.status != "breached"
    for part in check.targets.values() if targets == 2 else [check]:
        assert [period.period for period in part.periods] == ["2026-01", "2026-02"]
        assert_judges_every_gate(part.periods[-1].gates)

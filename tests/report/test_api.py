"""The Python interface."""

import json
import logging
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy.stats import beta
from sklearn.metrics import average_precision_score, roc_auc_score
from support.projects import COSTS, ONE_FILE, rows

import signoff

FRAME = rows(1)
CONFIG = {"model": {"name": "m", "version": "1"}, "costs": {"false_positive": 1, "false_negative": 4}}


def test_every_way_in_gives_the_result_of_the_command(project):
    expected = project.data(scores=FRAME).report(ONE_FILE + COSTS).result
    columns = FRAME.to_dict(as_series=False)
    results = [
        *(
            signoff.evaluate(data, CONFIG)
            for data in (FRAME, pd.DataFrame(columns), pa.table(columns), "scores.csv")
        ),
        signoff.evaluate(FRAME, signoff.Config.model_validate(CONFIG)),
        signoff.evaluate(config=project.path / "signoff.toml"),
        signoff.evaluate(
            config=CONFIG, scores=columns["score"], labels=np.array(columns["label"], bool).astype(int)
        ),
    ]
    assert len({result.digest for result in results}) == 1
    found = json.loads(results[0].model_dump_json())
    assert all(found[key] == expected[key] for key in ("policy", "outcome", "measures", "ranking", "choice"))


def test_two_frames_are_the_two_splits():
    result = signoff.evaluate({"validation": FRAME, "test": rows(2, 300)}, CONFIG)
    assert (result.evidence, result.choice.counts.rows, result.counts.rows) == ("held-out", 600, 300)


def test_arrays_serve_a_selective_task():
    config = {"data": {"task": "selective"}, "costs": {"abstain": 0.1}}
    result = signoff.evaluate(config=config, scores=[0.9, 0.8, 0.1], labels=[True, True, False])
    assert (result.policy.threshold, result.outcome.accepted) == (0.4, 2)


def test_sweep_agrees_with_scikit_learn_and_leaves_its_arguments_alone():
    scores, labels = FRAME["score"].to_numpy().copy(), FRAME["label"].to_numpy()
    table = signoff.sweep(scores, labels)
    assert table.average_precision == pytest.approx(average_precision_score(labels, scores))
    assert table.roc_auc == pytest.approx(roc_auc_score(labels, scores))
    assert (scores == FRAME["score"].to_numpy()).all()
    named = signoff.sweep(-scores, np.where(labels, "yes", "no"), positive="yes", direction="lower")
    assert named.tp.tolist() == table.tp.tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: signoff.sweep([0.1, float("nan")], [0, 1]),
        lambda: signoff.sweep([0.1, 0.2], [0, 1, 1]),
        lambda: signoff.sweep([0.1, 0.2], ["a", "b"]),
        lambda: signoff.sweep([0.1, 0.2, 0.3], [0, 1, 2]),
        lambda: signoff.sweep([], []),
        lambda: signoff.sweep([[0.1, 0.9]], [1]),
        lambda: signoff.evaluate(),
        lambda: signoff.evaluate(42),
        lambda: signoff.evaluate(FRAME, 42),
        lambda: signoff.evaluate(FRAME, {"costs": {"false_negatve": 1}}),
        lambda: signoff.evaluate(FRAME, scores=[1], labels=[1]),
        lambda: signoff.evaluate(scores=[1]),
        lambda: signoff.load("absent"),
        lambda: signoff.load(__file__),
        lambda: signoff.plan(2),
    ],
)
def test_errors_are_one_family(call):
    with pytest.raises(signoff.SignoffError):
        call()


def test_plan_takes_numpy_numbers():
    assert "149 answered cases" in str(signoff.plan(np.float64(0.02)))


def test_tables_figures_and_the_notebook_view():
    config = CONFIG | {"data": {"groups": ["label"]}, "gate": [{"measure": "recall", "min": 0.5}]}
    result = signoff.evaluate(FRAME, config)
    tables = result.tables()
    assert tables["thresholds"]["total_cost"].min() == result.optimum.total_cost
    assert tables["gates"]["result"].to_list() == ["pass"]
    assert tables["measures"].filter(measure="recall")["k"].item() == result.outcome.tp
    assert tables["groups"].filter(measure="cost")["n"].sum() == 600
    figures = result.figures()
    assert {"choice", "precision_recall", "roc"} <= set(figures)
    assert all(isinstance(figure, Figure) and figure.axes[0].lines for figure in figures.values())
    assert "Passed" in result._repr_html_()
    assert "Passed" in str(result)


def test_no_global_state_changes_and_none_leaks_in(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")

    def state():
        loggers = [logging.getLogger(name) for name in ("", "fontTools", "matplotlib")]
        return dict(matplotlib.rcParams.copy()), [(log.level, list(log.handlers)) for log in loggers]

    result = signoff.evaluate(FRAME, CONFIG)
    plain = result.write(tmp_path / "plain", pdf=False)["report.html"].read_bytes()
    with matplotlib.rc_context({"lines.linewidth": 9, "axes.grid": True, "svg.fonttype": "path"}):
        before = state()
        styled = result.write(tmp_path / "styled")["report.html"].read_bytes()
        result.figures()
        assert state() == before
    assert styled == plain


def test_a_users_own_metrics_module_does_not_collide(tmp_path):
    for name in ("metrics", "inputs", "report", "templates"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(7)")
    program = "import signoff, sys; print(signoff.evaluate(scores=[2, 1], labels=[1, 0]).policy.threshold)"
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout == "2.0\n"


def evaluated(gates, **bounds):
    return signoff.evaluate(rows(3, digits=9), {"gate": gates, "bounds": bounds})


def test_two_sides_halve_the_level_of_certificates_and_gates():
    gates = [{"measure": "recall", "min": 0.9}]
    two, halved = evaluated(gates, sides=2), evaluated(gates, confidence=0.975)
    assert two.policy == halved.policy != evaluated(gates).policy
    assert two.gates[0].estimate == two.measures["recall"] == halved.gates[0].estimate


def test_sgr_is_used_when_asked_for():
    gates = [{"measure": "precision", "min": 0.85}]
    assert evaluated(gates, search="sgr").choice.selection != evaluated(gates).choice.selection


def test_the_baseline_is_chosen_on_the_validation_rows():
    data = {
        name: rows(seed).with_columns(old=pl.col("score")) for seed, name in ((1, "validation"), (2, "test"))
    }
    result = signoff.evaluate(data, {"baseline": {"score": "old"}})
    assert result.comparison.policy == result.policy
    assert result.comparison.cost.upper == pytest.approx(1 - 0.05 ** (1 / 600))


def test_prevalence_bounds_have_the_stated_level():
    result = signoff.evaluate(rows(3), {"policy": {"threshold": 0.5}, "sensitivity": {"prevalence": [0.5]}})
    o = result.outcome
    hit, alarm = beta.ppf(0.025, o.tp, o.fn + 1), beta.isf(0.025, o.fp + 1, o.tn)
    assert result.prevalence[0].precision.lower == pytest.approx(hit / (hit + alarm))

"""The Python interface."""

import logging
import subprocess
import sys
from decimal import Decimal

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from markdown_it import MarkdownIt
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
    found = results[0].contents.stored.as_json()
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
    hit = beta.rvs(o.tp, o.fn + 1, size=400_000, random_state=0)
    alarm = beta.rvs(o.fp + 1, o.tn, size=400_000, random_state=1)
    melded = np.quantile(hit / (hit + alarm), 0.05)
    assert result.prevalence[0].precision.lower == pytest.approx(melded, abs=3e-4)


def judged(limit=None, **config):
    gates = [{"measure": "recall", "min": limit}] if limit else []
    return signoff.evaluate(FRAME, {"policy": {"threshold": 0.5}, "gate": gates} | config)


def test_only_a_pass_meets_require():
    passed = judged(0.5)
    assert passed.require() is passed
    close = judged(round(passed.measures["recall"].value - 0.01, 2))
    others = [
        judged(0.99),
        close,
        judged(),
        signoff.evaluate(FRAME, {"gate": passed.settings.gate}, draft=True),
    ]
    assert [result.verdict for result in others] == ["fail", "inconclusive", None, None]
    for result in others:
        with pytest.raises(signoff.NotPassed) as caught:
            result.require()
        assert str(result) in str(caught.value)
    for value in (passed, others[0], others[0].gates[0]):
        with pytest.raises(TypeError, match="require"):
            bool(value)


def test_metrics_are_floats_and_hold_no_bound_that_does_not():
    result = judged(0.5)
    metrics, outcome = result.metrics(), result.outcome
    assert {type(value) for value in metrics.values()} == {float}
    assert (metrics["passed"], metrics["threshold"], metrics["rows"]) == (1, 0.5, 600)
    assert metrics["recall"] == outcome.tp / (outcome.tp + outcome.fn)
    assert metrics["recall_lower"] == pytest.approx(beta.ppf(0.05, outcome.tp, outcome.fn + 1))
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(FRAME["label"], FRAME["score"]))
    assert not {"passed", "recall_lower"} & signoff.evaluate(FRAME).metrics().keys()
    assert "precision" not in judged(policy={"threshold": 2}).metrics()


def test_markdown_is_written_and_keeps_users_text_as_text(tmp_path):
    name = "<img src=x> *a* _b_ [c](d) `e` | ~~f~~ &lt; @team #1 https://x.example\n# g"
    result = judged(0.99, model={"name": name, "version": "1"})
    text = result.markdown()
    assert result.write(tmp_path / "a", pdf=False)["summary.md"].read_text("utf-8") == text
    assert signoff.load(tmp_path / "a").markdown() == text
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    (title,) = tokens[1].children
    assert title.content.replace("\u2060", "") == name.replace("\n", " ") + " 1: Failed"
    assert not any(live in text for live in ("@team", "#1", "://"))
    assert sum(token.type == "tr_open" for token in tokens) == 4
    assert "Lower bound" in text
    assert "bound" not in signoff.evaluate(FRAME).markdown()


def test_figures_show_themselves_and_do_not_depend_on_page_one():
    crowded = {
        "model": {"name": "m", "version": "1", "signers": list("abcdef")},
        "gate": [{"measure": "recall", "min": at / 20} for at in range(1, 13)],
        "report": {"paper": "Letter"},
    }
    figures = judged(**crowded).figures()
    assert list(figures) == list(judged().figures()) == ["cost", "choice", "precision_recall", "roc"]
    assert figures["roc"]._repr_png_().startswith(b"\x89PNG")


def test_the_gates_table_names_the_column_and_whether_a_bound_holds():
    gate = {"measure": "recall", "min": 0.5}
    grouped = FRAME.with_columns(site=pl.int_range(600) % 2)
    config = {
        "data": {"groups": ["site"]},
        "gate": [gate, gate | {"by": "site"}],
        "policy": {"threshold": 0.5},
    }
    table = signoff.evaluate(grouped, config).tables()["gates"]
    assert table["column", "group", "holds"].rows() == [
        (None, None, True),
        ("site", "0", True),
        ("site", "1", True),
    ]
    assert signoff.evaluate(FRAME, {"gate": [gate]}).tables()["gates"]["holds"].to_list() == [False]


def test_numpy_numbers_are_numbers():
    plain = judged(
        0.8, costs={"false_positive": 0.1, "false_negative": 4}, sensitivity={"prevalence": [0.25]}
    )
    given = judged(
        np.float32(0.8),
        costs={"false_positive": np.float32(0.1), "false_negative": np.int64(4)},
        sensitivity={"prevalence": np.array([0.25])},
    )
    assert (given.digest, given.settings.costs.false_positive) == (plain.digest, Decimal("0.1"))
    assert judged(policy={"threshold": np.float32(0.1)}).policy.threshold == float(np.float32(0.1))
    with pytest.raises(signoff.ConfigError, match="must be a number"):
        judged(costs={"false_negative": np.float32("nan")})

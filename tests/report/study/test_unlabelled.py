"""Rows with no label count in the measures that need none. Each is held against a count of all the rows."""

import numpy as np
import polars as pl
import pytest
from support.projects import rows, sized
from support.service import unlabelled

import signoff
from signoff.report.cli.commands import run

WHOLE = sized(rows(1, 1500, digits=9)).with_columns(
    old=pl.col("score") + np.random.default_rng(0).normal(-0.1, 0.1, 1500), g=pl.int_range(pl.len()) % 2
)
FLAGGED, FLAGGED_BEFORE = pl.col("score") >= 0.5, pl.col("old") >= 0.5
UNSEEN = {"a queue": ~FLAGGED, "at random": pl.int_range(pl.len()) % 3 == 0}
SCALES = {
    "plain": ({}, pl.lit(1.0)),
    "weights": ({"weight": "w", "max_weight": 5}, pl.col("w")),
    "amounts": ({"amount": "eur", "max_amount": 100}, pl.col("eur")),
    "both": (
        {"weight": "w", "max_weight": 5, "amount": "eur", "max_amount": 100},
        pl.col("w") * pl.col("eur"),
    ),
}


@pytest.fixture(params=["sign-off", "check"])
def gates_of(request, tmp_path):
    """Return a function that judges rows, verifies what that writes, and returns the gates' results."""

    def judged(frame, gates, data):
        config = {"data": data | {"missing": "drop"}, "policy": {"threshold": 0.5}, "gate": gates}
        config["baseline"] = {"score": "old", "threshold": 0.5}
        if request.param == "check":
            signoff.evaluate(rows(2), {"policy": config["policy"]}).write(tmp_path / "signed", pdf=False)
            result = signoff.check(frame, config, policy=tmp_path / "signed", period="May")
        else:
            result = signoff.evaluate(frame, config)
        result.write(tmp_path / "out", pdf=False)
        assert run(["verify", str(tmp_path / "out")]) == 0
        return result.periods[0].gates if request.param == "check" else result.gates

    return judged


def share(frame, where, size):
    sizes = frame.select(where=where, size=size)
    return sizes.filter("where")["size"].sum() / sizes["size"].sum()


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("unseen", UNSEEN)
def test_a_workload_is_what_it_would_be_with_every_label(gates_of, unseen, scale):
    data, size = SCALES[scale]
    limit = {"measure": "flag_rate", "max": 0.7, "by_amount": "amount" in data}
    against = {"against": "baseline", "max": 0.3}
    gates, data = [limit, limit | against, limit | against | {"by": "g"}], data | {"groups": ["g"]}
    found = gates_of(unlabelled(WHOLE, UNSEEN[unseen]), gates, data)
    parts = [WHOLE, WHOLE.filter(g=0), WHOLE.filter(g=1)]
    differences = [share(part, FLAGGED, size) - share(part, FLAGGED_BEFORE, size) for part in parts]
    due = [share(WHOLE, FLAGGED, size), *differences]
    assert [gate.estimate.value for gate in found] == pytest.approx(due, rel=1e-5)
    for own, complete in zip(found, gates_of(WHOLE, gates, data), strict=True):
        assert (own.result, own.estimate.n) == ("pass", complete.estimate.n)
        assert own.bound == pytest.approx(complete.bound, rel=1e-3)


@pytest.mark.parametrize("by", [{}, {"by": "g"}], ids=["whole", "by group"])
def test_a_gap_in_the_baseline_does_not_leave_the_labelled_rows_to_speak_for_all(gates_of, by):
    assert share(WHOLE, FLAGGED, pl.lit(1)) - share(WHOLE, FLAGGED_BEFORE, pl.lit(1)) > 0.06
    extra = FLAGGED & ~FLAGGED_BEFORE
    frame = unlabelled(WHOLE, extra).with_columns(old=pl.when(~extra | (extra.cum_sum() > 8)).then("old"))
    gate = {"measure": "flag_rate", "max": 0.03, "against": "baseline"} | by
    assert "pass" not in [each.result for each in gates_of(frame, [gate], {"groups": ["g"]})]

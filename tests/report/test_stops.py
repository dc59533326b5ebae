"""A test that cannot pass is not run, and an honest one is."""

import numpy as np
import polars as pl
import pytest

import signoff
from signoff.errors import DataError

RECALL = [{"measure": "recall", "min": 0.7}]
PLACES = np.arange(600)


def frame(seed=0, **more):
    rng = np.random.default_rng(seed)
    label = (rng.random(600) < 0.4).astype(int)
    return pl.DataFrame({"score": 0.3 + 0.4 * label + rng.normal(0, 0.13, 600), "label": label, **more})


def run(rows, gates=RECALL, ledger=None, **data):
    return signoff.evaluate(rows, {"policy": {"threshold": 0.5}, "gate": gates, "data": data}, ledger=ledger)


@pytest.mark.parametrize(
    ("rows", "remedy"),
    [
        (pl.concat([frame()] * 4), "Remove the copies"),
        (frame().with_columns(score=1 - pl.col("score")), "direction"),
        (frame().filter(pl.col("score") > 0.5), "add the cleared ones"),
        (frame(customer_id=PLACES // 3), "customer_id.*cluster = false"),
        (frame(**{"Unnamed: 0": PLACES % 200}), "cluster = false"),
        (frame(PatientID=PLACES // 2), "PatientID"),
        (frame(epoch=PLACES // 200), "epoch"),
        (frame(rater=PLACES % 3), "rater"),
        (frame(Resample=[f"Fold{at % 5}.Rep{at // 200}" for at in PLACES]), "Resample"),
        (frame(true_label=PLACES % 2), "true_label"),
    ],
)
def test_a_stop_gives_the_remedy_and_spends_nothing(rows, remedy, tmp_path):
    ledger = tmp_path / "ledger.jsonl"
    with pytest.raises(DataError, match=remedy) as stop:
        run(rows, ledger=ledger)
    assert "%" not in str(stop.value) and "0." not in str(stop.value)
    assert not ledger.exists()
    looked = run(rows, gates=[])
    assert looked.warnings and not looked.measures["recall"].holds


@pytest.mark.parametrize(
    ("more", "data"),
    [
        ({"customer_id": PLACES // 3}, {"cluster": False}),
        ({"customer_id": PLACES // 3}, {"cluster": "customer_id"}),
        ({"customer_id": np.minimum(PLACES, 595)}, {}),
        ({"customer_type": PLACES % 7, "model_id": PLACES % 6, "fold": PLACES % 10}, {}),
        ({"id": [f"Fold{at % 10:02}" for at in PLACES]}, {}),
        ({"id": PLACES, "rater": PLACES % 3}, {}),
        ({"epoch": 1_700_000_000 + PLACES, "seed": PLACES * 0}, {}),
        ({"true_label": PLACES % 2}, {"label": "label"}),
        ({"true_label": frame()["label"], "expected_loss": PLACES / 7}, {}),
    ],
)
def test_honest_columns_stop_nothing(more, data):
    assert run(frame(**more), **data).verdict == "pass"


def test_attacks_that_are_all_caught_show_recall_and_nothing_of_the_mix():
    attacks = pl.DataFrame({"score": np.linspace(0.6, 0.9, 400), "label": [1] * 400})
    assert run(attacks, drawn_by="label").measures["recall"].lower == pytest.approx(0.05 ** (1 / 400))
    assert run(attacks, drawn_by="label").verdict == "pass"
    with pytest.raises(DataError, match='drawn_by = "label"'):
        run(attacks)
    with pytest.raises(DataError, match="add the cleared ones"):
        run(frame().filter(pl.col("score") > 0.5), drawn_by="label")
    with pytest.raises(DataError, match="prevalence"):
        run(frame(), [{"measure": "precision", "min": 0.5}], drawn_by="label")


def test_one_file_with_no_certificate_is_halved():
    settings = {"gate": [{"measure": "f1", "min": 0.7}]}
    halved, stated = (
        signoff.evaluate(frame(), settings | {"data": data}) for data in ({}, {"test_share": 0.5})
    )
    assert (halved.verdict, halved.evidence, halved.gates) == ("pass", "held-out", stated.gates)
    assert "half of the rows were held out" in " ".join(str(halved).split())


@pytest.mark.parametrize(
    ("rows", "data"), [(frame().head(1), {}), (frame(ward=PLACES * 0), {"cluster": "ward"})]
)
def test_rows_too_few_to_halve_stop_a_test_but_not_a_draft(rows, data):
    settings = {"gate": [{"measure": "f1", "min": 0.7}], "data": data}
    with pytest.raises(DataError, match="cannot pass") as stop:
        signoff.evaluate(rows, settings)
    assert "test_share" not in str(stop.value)
    assert not data or "too few clusters" in str(stop.value)
    assert signoff.evaluate(rows, settings, draft=True).counts.rows == len(rows)


def test_only_wholly_later_rows_may_share_clusters():
    def judged(day):
        rows = {
            "validation": frame(1, ward=PLACES // 3, day=["2026-02-01"] * 600),
            "test": frame(2, ward=150 + PLACES // 3, day=[day] + ["2026-06-01"] * 599),
        }
        return signoff.evaluate(rows, {"gate": RECALL, "data": {"cluster": "ward", "time": "day"}})

    assert judged("2026-02-02").verdict == "pass"
    with pytest.raises(DataError, match="share 50 clusters"):
        judged("2026-01-31")


@pytest.mark.parametrize(("option", "cluster"), [([], '"customer_id"'), (["--cluster", "none"], "false")])
def test_init_writes_what_a_test_needs(project, option, cluster):
    project.data(scores=frame(customer_id=PLACES // 2))
    costs = "--direction", "higher", "--false-positive", 1, "--false-negative", 1
    assert project.run("init", "scores.csv", *costs, "--gate", "recall>=0.7", *option).status == 0
    assert f"cluster = {cluster}" in (project.path / "signoff.toml").read_text()
    assert project.report().status == 0

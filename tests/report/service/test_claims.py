"""What a period may not be said to show."""

import polars as pl
import pytest
from scipy.stats import beta
from support.projects import rows
from support.service import unlabelled

import signoff

SERVICE = rows(2, 600, digits=9)


@pytest.fixture(scope="module")
def period(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed") / "out"
    signoff.evaluate(rows(1, digits=9), {"policy": {"threshold": 0.5}}).write(folder, pdf=False)

    def checked(frame, *gates, **data):
        return signoff.check(frame, {"data": data, "gate": gates}, policy=folder, period="May").periods[0]

    return checked


def test_with_no_gates_nothing_holds(period):
    assert period(SERVICE).status == "open"


def test_a_prevalence_is_not_applied_to_classes_that_were_labelled_unevenly(period):
    frame = unlabelled(SERVICE, (pl.col("score") < 0.5) & (pl.int_range(pl.len()) % 4 > 0))
    assert [
        period(frame, "precision>=0.1", missing="random", **data).status for data in ({}, {"prevalence": 0.3})
    ] == [
        "holds",
        "open",
    ]


def test_groups_share_the_level_of_a_breach(period):
    frame = pl.concat(
        pl.DataFrame({"score": [0.9, 0.1, 0.1], "label": [1, 1, 0], "n": [50, 50, 200], "g": g})
        for g in "abc"
    )
    found = period(frame, "recall>=0.7 by g", count="n", groups=["g"])
    assert found.gates[0].at_best == pytest.approx(beta.isf(0.05 / 12 / 3, 51, 50))


def test_rows_that_were_copied_show_no_move(period):
    worse = rows(3, 300, gap=0.8, digits=9)
    assert [period(pl.concat([worse] * copies)).changes["recall"].moved for copies in (1, 3)] == [True, False]

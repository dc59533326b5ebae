"""Each condition of the rules on reuse, alone: a run that earns its evidence, and then one change to it."""

from dataclasses import replace

import pytest
from support.projects import rows

import signoff
from signoff.metrics.core.counts import RowsDigest
from signoff.report.ledger.entry import Attempt, SampleMark, SeenRows
from signoff.report.ledger.mending import mends
from signoff.report.ledger.recognition import Relation
from signoff.report.ledger.rules import Past
from signoff.report.study.draw import Round

OVERLAPS, CELLS = Relation(True), (250, 50, 0, 0, 50, 650)


def seen(size, **more):
    digest = RowsDigest(size, size // 4, f"{size:016x}")
    return SeenRows(**{"digest": digest, "distinct": size, "label": "label", "id": "id"} | more)


def run(judged, *changed, **more):
    """`changed` names the digests that differ from those of a plain run."""
    digests = {"tallies": str(judged and judged.digest)} | dict.fromkeys(changed, "other")
    fields = {"format": 2, "model": "m", "version": "1", "verdict": "inconclusive", "evidence": "held-out"}
    return Attempt(**fields | {"digests": digests, "cells": CELLS, "chose": None, "judged": judged} | more)


def history(now, *earlier, relation=OVERLAPS, recounted=None, looks=1):
    past = Past(
        now,
        list(earlier),
        relate=lambda old: relation,
        recount=lambda old: recounted,
        shares_pool=lambda old: False,
        looks=looks,
    )
    return past.history()


FIRST, TOPPED_UP = run(seen(1000)), run(seen(2000))


def drawn(design, *cells, labels="abc"):
    return SampleMark(design=design, batches=(Round(asked=1000, cells=cells or CELLS, labels=labels),))


@pytest.mark.parametrize(
    ("now", "earlier", "known"),
    [
        (TOPPED_UP, [replace(FIRST, verdict="fail")], {}),
        (TOPPED_UP, [replace(FIRST, evidence="exploratory")], {}),
        (TOPPED_UP, [replace(FIRST, sample=drawn("a"))], {}),
        (replace(TOPPED_UP, sample=drawn("a")), [FIRST], {}),
        (run(seen(2000), "baseline"), [FIRST], {}),
        (run(seen(2000), "stated"), [FIRST], {}),
        (TOPPED_UP, [FIRST, run(seen(1500), "gates")], {}),
        (TOPPED_UP, [FIRST], {"recounted": (900, 100, 0, 0, 49, 951)}),
        (TOPPED_UP, [FIRST], {"relation": Relation(True, lost_some=True)}),
        (TOPPED_UP, [FIRST], {"relation": Relation(True, relabelled=True)}),
    ],
    ids=[
        "after a failure",
        "after exploring",
        "after a draw",
        "by a draw",
        "another baseline",
        "another threshold",
        "other gates in between",
        "a miss has gone",
        "ids have gone",
        "relabelled",
    ],
)
def test_a_planned_look_only_adds_rows_to_an_open_test(now, earlier, known):
    planned = history(TOPPED_UP, FIRST, looks=3)
    assert (planned.look, planned.reuse) == (2, None)
    assert history(now, *earlier, looks=3, **known).reuse is not None


@pytest.mark.parametrize(
    "old", [replace(FIRST, overlapped=True), run(seen(1000), "flaws"), run(seen(1000), "bounds")]
)
def test_the_same_counts_under_other_circumstances_are_not_the_same_test(old):
    assert history(FIRST, FIRST).reuse is None
    assert history(FIRST, old).reuse is not None


@pytest.mark.parametrize(("changed", "reuse"), [("costs", None), ("gates", "seen-under-other-gates")])
def test_after_a_draft_only_the_costs_of_a_certificate_may_change(changed, reuse):
    both = seen(1000)
    assert history(run(both, changed, chose=both), run(None, chose=both)).reuse == reuse


def test_finishing_one_draw_does_not_hide_that_another_was_judged():
    half, other = run(seen(500), sample=drawn("a", 125, 25, 0, 0, 25, 325)), run(seen(900), sample=drawn("b"))
    whole = replace(FIRST, sample=drawn("a"))
    assert (history(whole, half).reuse, history(whole, other, half).reuse) == (None, "drawn-again")


def test_labels_that_were_swapped_within_a_draw_do_not_merely_add_to_it():
    assert drawn("a").only_adds_to(drawn("a"))
    assert not drawn("a", labels="def").only_adds_to(drawn("a"))


def test_the_same_ids_are_the_same_rows_whatever_their_scores():
    own = RowsDigest(9, 3, "1", ids="a")
    assert [own.matches(RowsDigest(9, 3, "2", ids=ids)) for ids in ("a", "b", None)] == [True, False, False]


OVERLAPPED = run(seen(1000), fault="overlap", overlapped=True, shared_ids=100)
REPEATED, BACKWARDS = (run(seen(1000, distinct=500), fault=fault) for fault in ("repeated", "backwards"))


@pytest.mark.parametrize(
    ("old", "mended", "hidden", "cells"),
    [
        (OVERLAPPED, seen(900), seen(900, id=None), None),
        (OVERLAPPED, seen(900), seen(899), None),
        (REPEATED, seen(500), seen(500, distinct=499), None),
        (REPEATED, seen(500), seen(500), (145, 25, 0, 0, 0, 330)),
        (BACKWARDS, seen(1000), seen(999), None),
    ],
    ids=["ids dropped", "more than the shared rows", "scores dropped", "misses dropped", "rows dropped"],
)
def test_a_fault_is_mended_by_no_more_and_no_less_than_it_takes(old, mended, hidden, cells):
    assert (mends(run(mended), old, None), mends(run(hidden), old, cells)) == (True, False)


def test_an_overlap_is_not_mended_while_the_rows_that_chose_are_still_judged():
    old = replace(OVERLAPPED, chose=seen(700))
    assert history(run(seen(900)), OVERLAPPED).mended
    assert history(run(seen(900)), old).reuse is not None


def test_another_draw_adds_to_none_before_it():
    assert not drawn("b").only_adds_to(drawn("a"))


def test_rows_that_lacked_a_label_may_not_vanish_while_others_are_filled_in():
    old = run(seen(1000), fault="uneven", dropped=500)
    assert [mends(run(seen(1200), dropped=left), old, None) for left in (300, 299)] == [True, False]


def test_a_file_that_was_judged_is_known_among_others_however_coarse_its_scores(tmp_path):
    config, ledger = {"policy": {"threshold": 0.5}}, tmp_path / "ledger"
    for seed, name in ((1, "b.csv"), (2, "a.csv")):
        rows(seed, 200, digits=1).write_csv(tmp_path / name)
        result = signoff.evaluate(str(tmp_path / "*.csv"), config, ledger=ledger)
    assert result.basis.history.reuse == "rows-added"

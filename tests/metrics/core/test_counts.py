import hashlib
import math
import struct

import numpy as np
import pytest
from support.oracles import AWKWARD_SCORES, EIGHT, Rows, generators, random_rows

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.pricing import Pricing
from signoff.metrics.describe.calibration import calibrate
from signoff.metrics.describe.ranking import aurc


def content(table):
    return table.scores.tobytes(), table.tp.tolist(), table.fp.tolist()


def test_table_matches_counting_at_every_threshold():
    for rng in generators(500):
        rows = random_rows(rng, 30)
        table, cells = rows.table, list(rows.candidates("threshold").values())
        assert [table.threshold(i) for i in range(len(table) + 1)] == rows.thresholds
        assert np.column_stack([table.tp, table.fp, table.fn, table.tn]).tolist() == [
            [tp, fp, fn, tn] for tp, fp, _, _, fn, tn in cells
        ]


def test_order_tallying_and_merging_change_no_bit():
    for rng in generators(200):
        rows = random_rows(rng, 30, scales=(3,))
        scores, positive, counts = map(np.array, zip(*rows.entries, strict=True))
        each = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        assert content(CountTable.of(scores[each], positive[each], None, rows.direction)) == content(
            rows.table
        )
        if len(each) > 1:
            parts = np.array_split(each, 2)
            first, second = (CountTable.of(scores[at], positive[at], None, rows.direction) for at in parts)
            assert (first.signature + second.signature) % 2**64 == rows.table.signature != first.signature


def test_zero_loses_its_sign_and_the_input_is_left_alone():
    scores = np.array([-0.0, 1.0, -1.0])
    for counts in (None, np.array([1, 2, 3])):
        for direction in ("higher", "lower"):
            table = CountTable.of(scores, np.array([True, False, True]), counts, direction)
            assert math.copysign(1, table.scores[1]) == 1
    assert scores.tobytes() == np.array([-0.0, 1.0, -1.0]).tobytes()


def test_any_threshold_finds_the_candidate_that_flags_the_same_cases():
    for rng in generators(100):
        rows = random_rows(rng)
        for threshold in (None, *AWKWARD_SCORES, 0.5):
            cut = rows.table.cut(threshold)
            flagged = rows.cells(Policy("threshold", rows.direction, threshold))[:2]
            assert (rows.table.tp[cut], rows.table.fp[cut]) == flagged


def test_digest_is_a_stored_format():
    layout = struct.pack("<7d", 0.9, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1)
    layout += struct.pack("<16q", 0, 1, 2, 3, 3, 4, 4, 4, 0, 0, 1, 1, 2, 2, 3, 4)
    assert EIGHT.table.digest == hashlib.sha256(layout).hexdigest()
    assert EIGHT.table.digest == "ca3e9b8853391da793e3306e2e3a83a7494f208ba20f3f61fa76fe6eb05b761f"


def test_digest_ignores_the_direction_but_not_a_label():
    assert Rows(EIGHT.entries, "lower").table.digest == EIGHT.table.digest
    assert Rows(((0.9, False, 1), *EIGHT.entries[1:])).table.digest != EIGHT.table.digest


def test_sums_taken_in_blocks_match_those_over_whole_columns():
    rng = np.random.default_rng(0)
    scores = rng.random(200_000)
    positive = rng.random(len(scores)) < scores
    table, prices = CountTable.of(scores, positive), Prices.of("threshold", 2, 3)
    assert (Pricing(prices, table).single_cut() == 2 * table.fp + 3 * table.fn).all()
    assert calibrate(table, prices).brier == pytest.approx(np.mean((scores - positive) ** 2), rel=1e-12)
    risks = table.fp[1:] / np.arange(1, len(scores) + 1)
    assert aurc(table.tp, table.fp) == pytest.approx(risks.mean(), rel=1e-9)
